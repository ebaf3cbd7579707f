/* Hands out offsets in a program's arena while its steps are laid down in order. */
#ifndef CODEGEN_MEMORY_H
#define CODEGEN_MEMORY_H

#include <stdint.h>

#include "base/vec.h"

typedef struct {
    int64_t offset, size;
} Extent;

typedef struct {
    Arena *arena;
    VEC(Extent) holes; /* by offset, and never adjacent */
    int64_t size;      /* so far */
} Allocator;

int64_t allocator_take(Allocator *allocator, int64_t bytes);
void allocator_give_back(Allocator *allocator, int64_t offset, int64_t bytes);

#endif
