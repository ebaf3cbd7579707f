/* All that the emitters know of a machine. Kernels are written once, over this. */
#ifndef CODEGEN_TARGET_H
#define CODEGEN_TARGET_H

#include <llvm-c/Core.h>

#include "codegen/estimate.h"

typedef struct Emitter Emitter;

typedef enum { QUICK_EXP2, QUICK_RECIPROCAL, QUICK_RSQRT, QUICK_COUNT } QuickFunction;

/* A variable, which lives in a register once LLVM has promoted it. */
typedef struct {
    LLVMValueRef re, im;
    LLVMTypeRef type;
} Var;

/* Of a matrix in shared memory: the sum of an i32 and a constant. They stay apart until they are used, since
 * the sums would otherwise be computed ahead of a loop, and take a pair of registers each. */
typedef struct {
    LLVMValueRef start;
    int64_t constant;
} Descriptor;

/* A buffer, its size, and an offset in it. All lanes have the same buffer, and both numbers are i32s. */
typedef struct {
    LLVMValueRef base, bytes, offset;
    int skip; /* for copy_direct, which adds it to the offset and to its destination; under 4096 */
} BufferPlace;

/* One instruction of an asynchronous atom. */
typedef struct {
    const MatrixAtom *atom;
    int columns;
    const Var *sums;             /* from vars_new: two rows of columns / 4 */
    const LLVMValueRef *a_words; /* NULL if the first operand is in shared memory */
    Descriptor descriptors[2];
    bool transposed[2]; /* k is not the contiguous dimension */
    bool overwrites;
} GroupProduct;

/* The instructions of the copy atoms and the asynchronous matrix atoms. Only those that the machine has are
 * called. */
typedef struct {
    LLVMValueRef (*shared_offset)(Emitter *e, LLVMValueRef address); /* i32 */

    /* COPY_ASYNC. It writes zeros unless `inside`. A thread waits for all its commits but the last `pending`.
     */
    void (*copy)(Emitter *e, LLVMValueRef to, LLVMValueRef from, int bytes, LLVMValueRef inside);
    void (*commit_copies)(Emitter *e);
    void (*await_copies)(Emitter *e, int pending);

    /* COPY_MATRICES. Lanes 8i to 8i + 7 give the addresses of the lines of matrix i, which fills word i. */
    void (*load_matrices)(Emitter *e, LLVMValueRef address, int count, bool transposed, LLVMValueRef *words);

    /* COPY_DIRECT, which is committed and waited for likewise. All lanes give the same `to`, and lane i fills
     * the 16 bytes at to + 16i from what bounded_address would give. */
    void (*copy_direct)(Emitter *e, LLVMValueRef to, BufferPlace place);
    /* COPY_TRANSPOSED. Each lane gives the address of four 16-bit elements. Among 16 lanes, lane i gets
     * element i % 4 of lanes i / 4, i / 4 + 4, i / 4 + 8 and i / 4 + 12, in two words. */
    void (*load_transposed)(Emitter *e, LLVMValueRef address, LLVMValueRef *words);

    /* COPY_TENSOR. A barrier in shared memory ends a phase when `arrivals` threads have arrived and the bytes
     * that they announced have been copied. `block` is the barrier's rank in the cluster, or NULL for this
     * block. */
    void (*init_barrier)(Emitter *e, LLVMValueRef barrier, int arrivals);
    void (*arrive)(Emitter *e, LLVMValueRef barrier, int bytes, LLVMValueRef block);
    /* Waits while the current phase has that parity. */
    void (*await)(Emitter *e, LLVMValueRef barrier, LLVMValueRef parity);
    /* True in one lane of the wave, all of which must call it. */
    LLVMValueRef (*elect)(Emitter *e);
    /* From MAX_MAP_COORDINATES i32s in one of the kernel's maps: three and NULLs or, for images, four and
     * then the position in the window. */
    void (*copy_tensor)(Emitter *e, int map, const LLVMValueRef *at, LLVMValueRef to, LLVMValueRef barrier,
                        bool multicast);
    /* One thread must call this before a barrier, and the maps may be used after that. */
    void (*acquire_maps)(Emitter *e);
    /* Lets asynchronous copies and products see what this thread has written to shared memory. */
    void (*publish)(Emitter *e);

    /* Among so many threads. Those that only arrive do not wait. The id is from 1 to 15. */
    void (*group_barrier)(Emitter *e, LLVMValueRef id, int threads, bool only_arrives);
    /* Among all threads of the cluster. Of what they wrote, it orders only the setting up of barriers. */
    void (*cluster_barrier)(Emitter *e);
    /* The same place in the shared memory of the block of that rank. What is stored there may be read after
     * the second function, a barrier that also orders memory. */
    LLVMValueRef (*cluster_address)(Emitter *e, LLVMValueRef address, int block);
    void (*cluster_exchange)(Emitter *e);
    /* Changes the registers of each thread of four waves, which give them to the block or take them from it.
     */
    void (*set_registers)(Emitter *e, int count, bool more);

    void (*multiply)(Emitter *e, const GroupProduct *products, int count);
    /* Waits for all calls of `multiply` but the last `pending`. That changes `sums`. */
    void (*await_products)(Emitter *e, int pending, const Var *sums, int count);
} AsyncOps;

typedef struct {
    const char *name;
    const char *triple;     /* NULL for this processor */
    const char *processors; /* that LLVM knows, and that have what the emitters use; for processor_matches */
    void (*initialize)(void);
    void (*prepare_module)(LLVMModuleRef module); /* may be NULL */
    const char *const *passes;                    /* that follow the common ones; NULL-terminated, or NULL */
    bool loads_assembly;                          /* otherwise it loads a linked shared object */
    const char *comment; /* starts one in its assembly. This and the next are NULL for the host. */
    LineReader *read_line;
    unsigned global_space;
    const char *atomic_scope;    /* that spans the device */
    const char *atomic_metadata; /* without which LLVM would not use some native atomics; may be NULL */
    /* Intrinsics on one f32 that are within about two units in the last place, and take subnormal operands
     * and results as zero. NULL where there is none. */
    const char *quick[QUICK_COUNT];
    const char *lacks_maximum; /* the processors with no maximum that keeps NaN, or NULL */
    bool converts_f16, converts_bf16;
    bool divides_in_16_bits;  /* small indexes, since a multiplication of 32 bits is slow */
    bool computes_in_16_bits; /* it adds and multiplies those types too, two at a time */

    /* Adds a function that takes `count` pointers and a 64-bit number, and starts its first block.
     * Sets the emitter's function, buffers and number. */
    void (*begin_kernel)(Emitter *e, const char *name, int count);
    /* Called when the launch dimensions and the size of shared memory are known. */
    void (*finish_kernel)(Emitter *e);

    /* Waits for the kernels before this one, on a machine with dependent_launch. May be NULL. */
    void (*await_inputs)(Emitter *e);
    /* Has the second-level cache fetch so many bytes, on a machine that `prefetches`. May be NULL. */
    void (*prefetch)(Emitter *e, LLVMValueRef address, int bytes);

    LLVMValueRef (*thread_id)(Emitter *e); /* i32 */
    LLVMValueRef (*block_id)(Emitter *e);
    LLVMValueRef (*shared_memory)(Emitter *e, int offset, int bytes);
    void (*barrier)(Emitter *e);
    /* The i32 `value` of the lane whose number differs from this one's by `mask`. The whole wave must call
     * it. */
    LLVMValueRef (*shuffle_xor)(Emitter *e, LLVMValueRef value, int mask);
    /* The same for the lane whose number is `source`, modulo the size of the wave. */
    LLVMValueRef (*shuffle)(Emitter *e, LLVMValueRef value, LLVMValueRef source);
    /* An integer with a bit for each lane whose i32 `value` equals this one's. Only its low `bits` may be
     * set. */
    LLVMValueRef (*match)(Emitter *e, LLVMValueRef value, int bits);
    /* Whether the i1 is true in some lane. NULL for a target whose kernels do not ask. */
    LLVMValueRef (*any)(Emitter *e, LLVMValueRef condition);
    void (*wave_barrier)(Emitter *e);
    /* An i32 that is the same in all lanes, in a form that tells the compiler so. May be NULL. */
    LLVMValueRef (*wave_uniform)(Emitter *e, LLVMValueRef value);
    /* c += a b', by the whole wave. The operands are packed into i32s. */
    void (*multiply)(Emitter *e, const MatrixAtom *atom, LLVMValueRef *a, LLVMValueRef *b, LLVMValueRef *c);
    /* Rounds the bits of an f32 for a unit that would cut them off. May be NULL. */
    LLVMValueRef (*round_to_tf32)(Emitter *e, LLVMValueRef bits);
    /* From an f32 to the i16 of an 8-bit float, saturating, and from an i16 to an f16. Neither keeps the sign
     * of NaN. NULL, with nothing emitted, if the processor does not convert that type. Both may be NULL. */
    LLVMValueRef (*to_fp8)(Emitter *e, ElemType type, LLVMValueRef value);
    LLVMValueRef (*from_fp8)(Emitter *e, ElemType type, LLVMValueRef bits);
    /* Atomically adds the two f16s or bf16s of an i32 to those in global memory. False, with nothing emitted,
     * if the processor cannot. May be NULL. */
    bool (*add_pair)(Emitter *e, ElemType type, LLVMValueRef address, LLVMValueRef pair);
    /* Likewise for 16 bytes of floats, given as integers, on a machine with vector_atomics. May be NULL. */
    void (*add_vector)(Emitter *e, ElemType type, LLVMValueRef address, LLVMValueRef bits);
    /* Before a loop. The compiler would otherwise wait in each turn for loads from before it, and so for all.
     * May be NULL. */
    void (*await_loads)(Emitter *e);
    /* Waits for all reads of shared memory at once, where the compiler would wait for each. May be NULL. */
    void (*await_reads)(Emitter *e);
    /* The compiler schedules no access or matrix instruction across this point and, if `strictly`, no other.
     * May be NULL. */
    void (*keep_order)(Emitter *e, bool strictly);
    /* COPY_BOUNDED. An address for a load of up to 16 bytes, which gives zeros unless the offset is in [0,
     * bytes). */
    LLVMValueRef (*bounded_address)(Emitter *e, BufferPlace place);
    const AsyncOps *async; /* NULL if no machine of the target has any */
} Target;

extern const Target target_nvptx, target_amdgpu, target_host;
extern const AsyncOps nvptx_async, host_async;

/* What the GPU targets do alike: buffers are arguments, and shared memory is a global in address space 3. */
void target_begin_gpu_kernel(Emitter *e, const char *name, int count, unsigned calling_convention);
LLVMValueRef target_gpu_shared_memory(Emitter *e, int offset, int bytes);
/* Target.match, from the lanes that agree in each bit. */
LLVMValueRef target_match_by_bits(Emitter *e, LLVMValueRef value, int bits,
                                  LLVMValueRef (*match_bit)(Emitter *e, LLVMValueRef value, int bit));
LLVMAttributeRef target_attribute(const Emitter *e, const char *name, uint64_t value);
void target_set_attribute(Emitter *e, const char *key, const char *value);

/* The parts of libclc that codegen/math_functions.h names, embedded by codegen/bitcode.c. Its NVPTX
 * build calls only generic intrinsics, so it serves every target, and the host tests what the GPUs run. */
Str math_bitcode(void);

#endif
