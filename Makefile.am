AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(LLVM_CPPFLAGS) -DPKGLIBDIR='"$(pkglibdir)"' -DLLD_PATH='"$(LLD)"'
AM_CFLAGS = -std=c11 -Wall -Wextra -fPIC -fno-semantic-interposition -ffp-contract=off

# ---- Everything that needs no LLVM

noinst_LIBRARIES = libcore.a
libcore_a_SOURCES = \
	base/arena.c base/arena.h base/checked.h base/diag.c base/diag.h base/file.c base/file.h \
	base/ints.c base/ints.h base/map.c base/map.h base/str.c base/str.h base/system.c \
	base/system.h base/vec.h hlo/array.c hlo/array.h hlo/build.c hlo/build.h hlo/dims.c \
	hlo/dims.h hlo/eval.h hlo/graph.c hlo/graph.h hlo/infer.c hlo/infer.h hlo/infer_internal.h \
	hlo/infer_linear.c hlo/infer_movement.c hlo/infer_reduction.c hlo/library.c hlo/library.h \
	hlo/npy.c hlo/query.c hlo/schema.c hlo/schema.h hlo/shape.c hlo/shape.h hlo/text.h \
	hlo/type.c hlo/type.h hlo/verify.c hlo/eval/eval.c hlo/eval/internal.h hlo/eval/linear.c \
	hlo/eval/movement.c hlo/eval/random.c hlo/eval/reduction.c hlo/eval/scalar.c \
	hlo/text/async.c hlo/text/attrs.c hlo/text/calls.c hlo/text/clean.c hlo/text/header.c \
	hlo/text/literal.c hlo/text/module.c hlo/text/normalize.c hlo/text/print.c hlo/text/reader.h \
	hlo/text/scan.c hlo/text/shape.c hlo/text/spelling.h dsl/check.c dsl/check.h \
	dsl/check_expression.c dsl/check_names.c dsl/check_pattern.c dsl/check_replacement.c \
	dsl/expression.c dsl/helpers.c dsl/load.c dsl/nearby.c dsl/nearby.h dsl/node.h dsl/parse.c \
	dsl/rules.c dsl/rules.h dsl/syntax.h dsl/value.c dsl/value.h engine/cleanup.c \
	engine/cleanup.h engine/engine.c engine/engine.h engine/fusion.c engine/fusion.h \
	engine/fusion_group.c engine/fusion_internal.h engine/fusion_merge.c engine/index.c \
	engine/index.h engine/match.c engine/match.h engine/plan.c engine/plan.h \
	engine/plan_shapes.c engine/replace.c engine/support.c engine/support.h runtime/cudnn.c \
	runtime/device.c runtime/device.h runtime/executable.c runtime/executable.h runtime/fibers.c \
	runtime/fibers.h runtime/gpu.c runtime/gpu.h runtime/host.c runtime/host_lane.h runtime/lt.c \
	runtime/program.c runtime/program.h runtime/vendor_cuda.c runtime/vendor_rocm.c
nodist_libcore_a_SOURCES = dsl/grammar.c dsl/lexer.c

bin_PROGRAMS = rewrite
rewrite_SOURCES = \
	cli/job.c cli/job.h cli/main.c cli/options.c cli/options.h cli/run.c cli/set_up.c
nodist_rewrite_SOURCES = dsl/tables.c
rewrite_LDADD = libcore.a

# ---- The rule compiler, and the tables that it makes of rules/*/*.rules

BUILT_SOURCES = dsl/grammar.h

dsl/grammar.c: dsl/grammar.lemon
	$(AM_V_GEN)$(MKDIR_P) dsl && $(LEMON) -q -ddsl $<
dsl/grammar.h: dsl/grammar.c ;

dsl/lexer.c: dsl/lexer.re
	$(AM_V_GEN)$(MKDIR_P) dsl && $(RE2C) -W --no-generation-date -o $@ $<

dsl/lexer.$(OBJEXT) dsl/parse.$(OBJEXT): dsl/grammar.h

noinst_PROGRAMS = write-tables
write_tables_SOURCES = dsl/write_tables.c
write_tables_LDADD = libcore.a

# It runs every time, so that a file that comes or goes is noticed, and writes only what has changed.
# With the rules folder gone, the tables stay as they are.
rule_folders = $(sort $(dir $(wildcard $(srcdir)/rules/*/*.rules)))
dsl/tables.c: write-tables$(EXEEXT) FORCE
	$(AM_V_at)$(if $(rule_folders),./write-tables$(EXEEXT) $@ $(rule_folders),test -f $@)
FORCE:
.PHONY: FORCE

# ---- The code generator: a shared object that exports one function

codegendir = $(pkglibdir)
codegen_PROGRAMS = rewrite-codegen.so
rewrite_codegen_so_SOURCES = \
	codegen/backend.c codegen/backend.h codegen/bitcode.c codegen/codegen.c codegen/codegen.h \
	codegen/describe_call.c codegen/kernel.h codegen/link.c codegen/math_functions.h \
	codegen/memory.c codegen/memory.h codegen/schedule.c codegen/schedule.h \
	codegen/schedule_control.c codegen/schedule_kernel.c codegen/target.c codegen/target.h \
	codegen/amdgpu/amdgpu.c codegen/emit/address.c codegen/emit/control.c codegen/emit/convert.c \
	codegen/emit/elementwise.c codegen/emit/emit.h codegen/emit/ir.c codegen/emit/kernel.c \
	codegen/emit/kernel_gemm.c codegen/emit/kernel_reduce.c codegen/emit/kernel_scatter.c \
	codegen/emit/kernel_sort.c codegen/emit/kernel_transpose.c codegen/emit/math.c \
	codegen/emit/movement.c codegen/emit/product.c codegen/emit/value.c codegen/emit/windows.c \
	codegen/host/host.c codegen/nvptx/nvptx.c
rewrite_codegen_so_LDFLAGS = -shared -Wl,--version-script=$(srcdir)/codegen/exports.map
rewrite_codegen_so_LDADD = libcore.a $(LLVM_LIBS)

# The f32 and f64 forms of each function that codegen/math_functions.h names, as OpenCL mangles them.
math_symbols = $$(awk -F'"' '/X\(/ { for (i = 1; i <= 4; i++) printf "_Z%d%s%s,", length($$2), $$2, \
	substr("f ffd dd", 2 * i - 1, 2) }' $(srcdir)/codegen/math_functions.h | tr -d ' ')
cut_libclc = $(AM_V_GEN)$(MKDIR_P) codegen && \
	$(OPT) -passes=internalize,globaldce -internalize-public-api-list=$(math_symbols) -o $@

codegen/math-nvptx.bc: codegen/math_functions.h
	$(cut_libclc) $(LIBCLC)/nvptx64--.bc
codegen/math-amdgpu.bc: codegen/math_functions.h
	$(cut_libclc) $(LIBCLC)/amdgcn-amd-amdhsa.bc
codegen/bitcode.$(OBJEXT): codegen/math-nvptx.bc codegen/math-amdgpu.bc

# ---- Tests

check_PROGRAMS = tests/run-cases tests/random-graphs tests/unit
tests_run_cases_SOURCES = tests/run_cases.c
tests_run_cases_LDADD = libcore.a
tests_random_graphs_SOURCES = tests/random_graphs.c
tests_random_graphs_LDADD = libcore.a
tests_unit_SOURCES = tests/unit.c
tests_unit_LDADD = libcore.a

TEST_EXTENSIONS = .cases .sh
CASES_LOG_COMPILER = tests/run-cases
SH_LOG_COMPILER = $(SHELL)
AM_TESTS_ENVIRONMENT = export SOURCE=$(abs_srcdir) BUILD=$(abs_builddir) MAKE='$(MAKE)' OPT=$(OPT);
test_files = tests/gemm_tables.cases tests/epilogues.cases tests/padding.cases tests/simplify.cases \
	tests/language.cases tests/text.cases tests/errors.cases tests/kernels.cases tests/operations.cases \
	tests/convolutions.cases tests/cli.sh tests/layers.sh tests/targets.sh tests/random.sh tests/device.sh
TESTS = tests/unit $(test_files)

dist_man_MANS = man/rewrite.1 man/rewrite-rules.5

CLEANFILES = dsl/grammar.c dsl/grammar.h dsl/lexer.c dsl/tables.c codegen/math-nvptx.bc codegen/math-amdgpu.bc
EXTRA_DIST = bootstrap dsl/grammar.lemon dsl/lexer.re codegen/exports.map rules examples docs bench \
	$(test_files) tests/common.sh tests/samples tests/fuzz
