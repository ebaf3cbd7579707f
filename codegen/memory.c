#include "codegen/memory.h"

#include "base/checked.h"
#include "runtime/program.h"

/* More than any device has. The arena stops growing there, so that offsets never overflow. */
#define LARGEST_ARENA ((int64_t)1 << 62)

static void remove_hole(Allocator *allocator, Extent *hole)
{
    Extent *end = allocator->holes.at + --allocator->holes.len;
    memmove(hole, hole + 1, (size_t)(end - hole) * sizeof *hole);
}

/* The smallest hole that fits. Failing that, the arena grows, starting from a hole at its end. */
int64_t allocator_take(Allocator *allocator, int64_t bytes)
{
    bytes = round_up(bytes, BUFFER_ALIGNMENT);
    if (!bytes)
        return 0;
    Extent *best = NULL;
    FOR_EACH (hole, allocator->holes) {
        bool fits = hole->size >= bytes, last = hole->offset + hole->size == allocator->size;
        if (fits ? !best || hole->size < best->size : last && !best)
            best = hole;
    }
    int64_t offset = best ? best->offset : allocator->size;
    allocator->size = min64(max64(allocator->size, offset + bytes), LARGEST_ARENA);
    if (best && best->size > bytes)
        *best = (Extent){offset + bytes, best->size - bytes};
    else if (best)
        remove_hole(allocator, best);
    return offset;
}

void allocator_give_back(Allocator *allocator, int64_t offset, int64_t bytes)
{
    if (!bytes || allocator->size == LARGEST_ARENA)
        return;
    Extent freed = {offset, round_up(bytes, BUFFER_ALIGNMENT)};
    PUSH(allocator->arena, allocator->holes, freed);
    Extent *first = allocator->holes.at, *hole = first + allocator->holes.len - 1;
    for (; hole > first && hole[-1].offset > offset; hole--)
        *hole = hole[-1];
    *hole = freed;
    if (hole + 1 < first + allocator->holes.len && hole[1].offset == offset + hole->size) {
        hole->size += hole[1].size;
        remove_hole(allocator, hole + 1);
    }
    if (hole > first && hole[-1].offset + hole[-1].size == offset) {
        hole[-1].size += hole->size;
        remove_hole(allocator, hole);
    }
}
