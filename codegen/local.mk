# The code generator: a shared object that exports one function

codegendir = $(pkglibdir)
codegen_PROGRAMS = rewrite-codegen.so
rewrite_codegen_so_SOURCES = \
	codegen/backend.c codegen/backend.h codegen/bitcode.c codegen/codegen.h codegen/entry.c \
	codegen/estimate.c codegen/estimate.h codegen/gpu_target.c codegen/kernel.h codegen/link.c \
	codegen/machine.c codegen/machine.h codegen/math_functions.h codegen/target.h \
	codegen/amdgpu/amdgpu.c codegen/amdgpu/amdgpu.h codegen/amdgpu/costs.c codegen/amdgpu/memory.c \
	codegen/emit/address.c codegen/emit/atomic.c codegen/emit/atomic.h codegen/emit/control.c \
	codegen/emit/convert.c codegen/emit/elementwise.c codegen/emit/emit.h codegen/emit/ir.c \
	codegen/emit/math.c codegen/emit/movement.c codegen/emit/product.c codegen/emit/value.c \
	codegen/emit/wave.c codegen/emit/wave.h codegen/emit/windows.c \
	codegen/host/async.c codegen/host/host.c codegen/host/host.h \
	codegen/kernels/buckets.c codegen/kernels/depthwise.c codegen/kernels/depthwise.h \
	codegen/kernels/gemm.c codegen/kernels/gemm_config.c \
	codegen/kernels/gemm_config.h codegen/kernels/gemm_epilogue.c codegen/kernels/gemm_epilogue.h \
	codegen/kernels/gemm_problem.c codegen/kernels/gemm_problem.h codegen/kernels/gemm_ragged.c \
	codegen/kernels/gemm_ragged.h codegen/kernels/kernel.c codegen/kernels/matvec.c \
	codegen/kernels/persistent.c codegen/kernels/reduce.c codegen/kernels/scan.c codegen/kernels/scan.h \
	codegen/kernels/scatter.c codegen/kernels/transpose.c \
	codegen/kernels/attention/elements.c codegen/kernels/attention/epilogue.c \
	codegen/kernels/attention/internal.h codegen/kernels/attention/intervals.c \
	codegen/kernels/attention/intervals.h codegen/kernels/attention/items.c \
	codegen/kernels/attention/kernel.c codegen/kernels/attention/masks.c \
	codegen/kernels/attention/masks.h codegen/kernels/attention/plan.c codegen/kernels/attention/plan.h \
	codegen/kernels/attention/plan_patches.c codegen/kernels/attention/survey.c \
	codegen/kernels/attention/survey.h \
	codegen/kernels/sort/elements.c codegen/kernels/sort/elements.h codegen/kernels/sort/merge.c \
	codegen/kernels/sort/merge.h codegen/kernels/sort/network.c codegen/kernels/sort/network.h \
	codegen/kernels/sort/plan.c codegen/kernels/sort/plan.h codegen/kernels/sort/radix.c \
	codegen/kernels/sort/radix.h codegen/kernels/sort/sort.c \
	codegen/linalg/factor.c codegen/linalg/fft.c codegen/linalg/jacobi.c codegen/linalg/linalg.h \
	codegen/linalg/team.c codegen/linalg/team.h \
	codegen/nvptx/assembly.c codegen/nvptx/assembly.h codegen/nvptx/async.c codegen/nvptx/costs.c \
	codegen/nvptx/nvptx.c \
	codegen/schedule/collective.c codegen/schedule/control.c codegen/schedule/depthwise.c \
	codegen/schedule/describe_work.c \
	codegen/schedule/kernel.c codegen/schedule/library.c codegen/schedule/library.h \
	codegen/schedule/linalg.c codegen/schedule/memory.c codegen/schedule/memory.h \
	codegen/schedule/persistent.c codegen/schedule/ragged_dot.c codegen/schedule/recompute.c \
	codegen/schedule/recompute.h codegen/schedule/reorder.c codegen/schedule/reorder.h \
	codegen/schedule/schedule.c codegen/schedule/schedule.h codegen/schedule/sort.c \
	codegen/schedule/storage.c codegen/schedule/storage.h \
	codegen/tile/atoms.c codegen/tile/atoms.h codegen/tile/banks.c codegen/tile/banks.h \
	codegen/tile/buffer_loader.c codegen/tile/buffer_loader.h codegen/tile/layout.c \
	codegen/tile/layout.h codegen/tile/loader.c codegen/tile/loader.h codegen/tile/loader_types.h \
	codegen/tile/multiply.c codegen/tile/operand.c codegen/tile/operand.h codegen/tile/pipeline.c \
	codegen/tile/pipeline.h codegen/tile/shared.c codegen/tile/shared.h codegen/tile/tile.c \
	codegen/tile/tile.h
rewrite_codegen_so_LDFLAGS = -shared -Wl,--version-script=$(srcdir)/codegen/exports.map
rewrite_codegen_so_LDADD = libcore.a $(LLVM_LIBS)

# The f32 and f64 forms of each function that codegen/math_functions.h names, as OpenCL mangles them.
math_symbols = $$(awk -F'"' '/X\(/ { for (i = 1; i <= 4; i++) printf "_Z%d%s%s,", length($$2), $$2, \
	substr("f ffd dd", 2 * i - 1, 2) }' $(srcdir)/codegen/math_functions.h | tr -d ' ')

codegen/math.bc: codegen/math_functions.h
	$(AM_V_GEN)$(MKDIR_P) codegen && $(OPT) -passes=internalize,globaldce \
		-internalize-public-api-list=$(math_symbols) -o $@ $(LIBCLC)/nvptx64--.bc
codegen/bitcode.$(OBJEXT): codegen/math.bc
CLEANFILES += codegen/math.bc
EXTRA_DIST += codegen/exports.map
