libcore_a_SOURCES += \
	hlo/array.c hlo/array.h hlo/build.c hlo/build.h hlo/dims.c hlo/dims.h hlo/eval.h hlo/graph.c \
	hlo/graph.h hlo/infer.c hlo/infer.h hlo/infer_internal.h hlo/infer_linear.c hlo/infer_movement.c \
	hlo/infer_reduction.c hlo/library.c hlo/library.h hlo/loop.c hlo/loop.h hlo/loop_hoist.c hlo/npy.c hlo/origin.c hlo/origin.h hlo/query.c hlo/schema.c hlo/schema.h \
	hlo/shape.c hlo/shape.h hlo/text.h hlo/type.c hlo/type.h hlo/verify.c hlo/eval/eval.c \
	hlo/eval/internal.h hlo/eval/linear.c hlo/eval/movement.c hlo/eval/random.c hlo/eval/reduction.c \
	hlo/eval/scalar.c hlo/text/async.c hlo/text/attrs.c hlo/text/calls.c hlo/text/clean.c \
	hlo/text/header.c hlo/text/literal.c hlo/text/module.c hlo/text/normalize.c hlo/text/print.c \
	hlo/text/reader.h hlo/text/scan.c hlo/text/shape.c hlo/text/spelling.h \
	hlo/collective.c hlo/collective.h hlo/collective_forms.c hlo/collective_search.c hlo/groups.c hlo/groups.h \
	hlo/infer_collective.c hlo/ranks.c hlo/eval/collective.c hlo/eval/ranks.c hlo/text/external.c hlo/text/groups.c
