/* NVIDIA GPUs. The driver compiles the PTX that LLVM prints. */
#include <llvm-c/Target.h>
#include <stdlib.h>

#include "codegen/nvptx/assembly.h"
#include "codegen/tile/shared.h"

enum { PTX_KERNEL_CONVENTION = 71 };

static void initialize(void)
{
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
}

static void begin_kernel(Emitter *e, const char *name, int count)
{
    target_begin_gpu_kernel(e, name, count, PTX_KERNEL_CONVENTION);
}

/* No kernel lets the next start before its own blocks end. That slows large ones, gains 1% after small ones,
 * and would rely on each library's kernels to wait before every read. */
static void await_inputs(Emitter *e)
{
    e->kernel->starts_early = true;
    ptx_statement(e, "griddepcontrol.wait;", NULL, 0);
}

static void finish_kernel(Emitter *e)
{
    target_set_attribute(e, "nvvm.reqntid", arena_printf(e->arena, "%d", e->kernel->threads));
    if (e->blocks_together)
        target_set_attribute(e, "nvvm.minctasm", arena_printf(e->arena, "%d", e->blocks_together));
    if (e->kernel->cluster)
        target_set_attribute(e, "nvvm.cluster_dim", arena_printf(e->arena, "%d,1,1", e->kernel->cluster));
}

static void prefetch(Emitter *e, LLVMValueRef address, int bytes)
{
    ptx_assembly(e, arena_printf(e->arena, "cp.async.bulk.prefetch.L2.global [$0], %d;", bytes), &address, 1,
                 (PtxEffects){0});
}

static LLVMValueRef thread_id(Emitter *e)
{
    return ir_call(e, "llvm.nvvm.read.ptx.sreg.tid.x", ir_int_type(e, 32), NULL, 0);
}

static LLVMValueRef block_id(Emitter *e)
{
    return ir_call(e, "llvm.nvvm.read.ptx.sreg.ctaid.x", ir_int_type(e, 32), NULL, 0);
}

static void barrier(Emitter *e)
{
    ir_call(e, "llvm.nvvm.barrier.cta.sync.aligned.all", LLVMVoidTypeInContext(e->context),
            (LLVMValueRef[]){ir_i32(e, 0)}, 1);
}

static LLVMValueRef shuffle_xor(Emitter *e, LLVMValueRef value, int mask)
{
    LLVMValueRef arguments[] = {ir_i32(e, -1), value, ir_i32(e, mask), ir_i32(e, e->wave_size - 1)};
    return ir_call(e, "llvm.nvvm.shfl.sync.bfly.i32", LLVMTypeOf(value), arguments, COUNT_OF(arguments));
}

static LLVMValueRef shuffle(Emitter *e, LLVMValueRef value, LLVMValueRef source)
{
    LLVMValueRef arguments[] = {ir_i32(e, -1), value, source, ir_i32(e, e->wave_size - 1)};
    return ir_call(e, "llvm.nvvm.shfl.sync.idx.i32", LLVMTypeOf(value), arguments, COUNT_OF(arguments));
}

/* From this form, ptxas finds the predicates of several bits in one instruction. */
static LLVMValueRef match_bit(Emitter *e, LLVMValueRef value, int bit)
{
    LLVMValueRef operands[] = {value, value, ir_i32(e, 1 << bit)};
    ptx_assembly(e,
                 "{ .reg .pred p; and.b32 $0, $1, $2; setp.ne.u32 p, $0, 0; "
                 "vote.sync.ballot.b32 $0, p, -1; @!p not.b32 $0, $0; }",
                 operands, COUNT_OF(operands), (PtxEffects){.results = 1});
    return operands[0];
}

/* match.any is slower where the values are many. */
static LLVMValueRef match(Emitter *e, LLVMValueRef value, int bits)
{
    return target_match_by_bits(e, value, bits, match_bit);
}

static void wave_barrier(Emitter *e)
{
    ir_call(e, "llvm.nvvm.bar.warp.sync", LLVMVoidTypeInContext(e->context), (LLVMValueRef[]){ir_i32(e, -1)},
            1);
}

/* A kernel can declare only 48 KB, so all of it comes from the launch. */
static LLVMValueRef shared_memory(Emitter *e, int offset, int bytes)
{
    (void)bytes;
    LLVMValueRef memory = LLVMGetNamedGlobal(e->module, "shared");
    if (!memory) {
        memory = target_gpu_shared_memory(e, 0, 0);
        LLVMSetInitializer(memory, NULL);
        LLVMSetLinkage(memory, LLVMExternalLinkage);
        LLVMSetAlignment(memory, TILE_ALIGNMENT);
    }
    e->kernel->shared_at_launch = true;
    return emit_address(e, memory, TYPE_U8, index_constant(&e->pool, offset));
}

static LLVMValueRef wave_uniform(Emitter *e, LLVMValueRef value)
{
    LLVMValueRef arguments[] = {ir_i32(e, -1), value, ir_i32(e, 0), ir_i32(e, e->wave_size - 1)};
    return ir_call(e, "llvm.nvvm.shfl.sync.idx.i32", LLVMTypeOf(value), arguments, COUNT_OF(arguments));
}

/* An operand is its words, or its f64s. */
static void multiply(Emitter *e, const MatrixAtom *atom, LLVMValueRef *a, LLVMValueRef *b, LLVMValueRef *c)
{
    enum { MAX_OPERANDS = 10 };
    int sums = layout_registers(&atom->c), step = atom->sums == TYPE_F64 ? 2 : 1, count = 0;
    int lengths[] = {sums, atom_words(atom, &atom->a) / step, atom_words(atom, &atom->b) / step};
    LLVMValueRef operands[MAX_OPERANDS], *values[] = {c, a, b};
    const char *lists[] = {"", "", ""};
    for (int m = 0; m < COUNT_OF(lists); m++) {
        for (int i = 0; i < lengths[m]; i++, count++) {
            lists[m] = arena_printf(e->arena, "%s%s$%d", lists[m], i ? ", " : "", count);
            operands[count] =
                m && step > 1
                    ? LLVMBuildBitCast(e->builder, ir_vector(e, values[m] + (ptrdiff_t)i * step, step),
                                       LLVMTypeOf(*c), "")
                    : values[m][i];
        }
    }
    const char *text = arena_printf(e->arena, "mma.sync.aligned.%s {%s}, {%s}, {%s}, {%s};",
                                    atom->instruction, lists[0], lists[1], lists[2], lists[0]);
    ptx_assembly(e, text, operands, count, (PtxEffects){.results = sums, .reads_results = true});
    memcpy((void *)c, (const void *)operands, (size_t)sums * sizeof *c);
}

static long capability(const Emitter *e)
{
    return strtol(e->machine->name + strcspn(e->machine->name, "0123456789"), NULL, 10);
}

/* LLVM would make a loop of compare-and-swap of it. */
static bool add_pair(Emitter *e, ElemType type, LLVMValueRef address, LLVMValueRef pair)
{
    enum { FIRST_WITH_BF16_ATOMICS = 90 };
    if (type == TYPE_BF16 && capability(e) < FIRST_WITH_BF16_ATOMICS)
        return false;
    const char *text = arena_printf(e->arena, "red.global.add.noftz.%sx2 [$0], $1;", type_name(type));
    ptx_statement(e, text, (LLVMValueRef[]){address, pair}, 2);
    return true;
}

static void add_vector(Emitter *e, ElemType type, LLVMValueRef address, LLVMValueRef bits)
{
    enum { WORDS = 4 };
    LLVMValueRef words = LLVMBuildBitCast(e->builder, bits, LLVMVectorType(ir_int_type(e, 32), WORDS), ""),
                 operands[1 + WORDS] = {address};
    for (int i = 0; i < WORDS; i++)
        operands[1 + i] = ir_lane(e, words, i);
    const char *form = type == TYPE_F32 ? "v4.f32" : arena_printf(e->arena, "noftz.v4.%sx2", type_name(type));
    ptx_statement(e, arena_printf(e->arena, "red.global.add.%s [$0], {$1, $2, $3, $4};", form), operands,
                  COUNT_OF(operands));
}

static LLVMValueRef round_to_tf32(Emitter *e, LLVMValueRef bits)
{
    enum { FIRST_WITH_TIES_TO_EVEN = 90 }; /* where that is one instruction, and the other way two */
    bool to_even = capability(e) >= FIRST_WITH_TIES_TO_EVEN;
    return ir_call(e, to_even ? "llvm.nvvm.f2tf32.rn" : "llvm.nvvm.f2tf32.rna", LLVMTypeOf(bits),
                   (LLVMValueRef[]){emit_decode(e, TYPE_F32, bits).re}, 1);
}

static const char *fp8_name(const Emitter *e, ElemType type)
{
    enum { FIRST_WITH_FP8 = 89 };
    return capability(e) < FIRST_WITH_FP8 ? NULL
           : type == TYPE_F8E4M3FN        ? "e4m3"
           : type == TYPE_F8E5M2          ? "e5m2"
                                          : NULL;
}

static LLVMValueRef to_fp8(Emitter *e, ElemType type, LLVMValueRef value)
{
    const char *name = fp8_name(e, type);
    return name ? ir_call(e, arena_printf(e->arena, "llvm.nvvm.ff.to.%sx2.rn", name), ir_int_type(e, 16),
                          (LLVMValueRef[]){ir_real(value, 0), value}, 2)
                : NULL;
}

static LLVMValueRef from_fp8(Emitter *e, ElemType type, LLVMValueRef bits)
{
    const char *name = fp8_name(e, type);
    return name ? ir_lane(e,
                          ir_call(e, arena_printf(e->arena, "llvm.nvvm.%sx2.to.f16x2.rn", name),
                                  LLVMVectorType(LLVMHalfTypeInContext(e->context), 2), &bits, 1),
                          0)
                : NULL;
}

const Target target_nvptx = {
    .name = "nvptx",
    .triple = "nvptx64-nvidia-cuda",
    .processors = "sm_@(7[025]|8[06-9]|90?(a)|1@(0[013]|10|2[01])?([af]))",
    .initialize = initialize,
    .read_line = nvptx_read_line,
    .comment = "//",
    .loads_assembly = true,
    .global_space = 1,
    .atomic_scope = "device",
    .quick = {"llvm.nvvm.ex2.approx.ftz.f32", "llvm.nvvm.rcp.approx.ftz.f", "llvm.nvvm.rsqrt.approx.ftz.f"},
    .converts_f16 = true,
    .converts_bf16 = true,
    .computes_in_16_bits = true,
    .begin_kernel = begin_kernel,
    .finish_kernel = finish_kernel,
    .await_inputs = await_inputs,
    .prefetch = prefetch,
    .thread_id = thread_id,
    .block_id = block_id,
    .shared_memory = shared_memory,
    .barrier = barrier,
    .shuffle_xor = shuffle_xor,
    .wave_uniform = wave_uniform,
    .shuffle = shuffle,
    .match = match,
    .wave_barrier = wave_barrier,
    .multiply = multiply,
    .add_pair = add_pair,
    .add_vector = add_vector,
    .async = &nvptx_async,
    .round_to_tf32 = round_to_tf32,
    .to_fp8 = to_fp8,
    .from_fp8 = from_fp8,
};
