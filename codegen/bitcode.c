/* Embeds the math libraries that `make` cut out of libclc. */
#include "codegen/target.h"

#define EMBED(name, path)                                                                      \
    __asm__(".section .rodata\n.balign 16\n" #name "_start:\n.incbin \"" path "\"\n" #name     \
            "_end:\n.previous");                                                               \
    extern const char name##_start[] __attribute__((visibility("hidden")));                    \
    extern const char name##_end[] __attribute__((visibility("hidden")));                      \
    Str name(void)                                                                             \
    {                                                                                          \
        return (Str){name##_start, (size_t)((uintptr_t)name##_end - (uintptr_t)name##_start)}; \
    }

EMBED(bitcode_nvptx, "codegen/math-nvptx.bc")
EMBED(bitcode_amdgpu, "codegen/math-amdgpu.bc")
