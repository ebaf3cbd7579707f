libcore_a_SOURCES += \
	engine/engine.c engine/engine.h engine/observer.h engine/options.h engine/pass.c engine/pass.h \
	engine/pipeline.h engine/runnable.c engine/runnable.h engine/sweep.c engine/sweep.h \
	engine/chain/absorb.c engine/chain/axes.c engine/chain/axes.h engine/chain/body.c \
	engine/chain/body.h engine/chain/chain.c engine/chain/factors.c engine/chain/factors.h \
	engine/chain/finish.c engine/chain/region.c engine/chain/region.h engine/chain/row_sum.c \
	engine/chain/row_sum.h engine/chain/sweep.c engine/chain/sweep.h \
	engine/explain/explain.c engine/explain/explain.h engine/explain/miss.c engine/explain/miss.h \
	engine/explain/obstacles.c engine/explain/obstacles.h \
	engine/fusion/explain.c engine/fusion/fusion.h engine/fusion/group.c engine/fusion/internal.h \
	engine/fusion/merge.c engine/fusion/rebuild.c engine/fusion/rematerialize.c engine/fusion/sets.c \
	engine/match/commit.c engine/match/commit.h engine/match/custom_call.c engine/match/internal.h \
	engine/match/loop.c engine/match/match.c engine/match/match.h engine/match/meaning.c \
	engine/match/meaning.h engine/match/replace.c engine/match/roots.c engine/match/runaway.c \
	engine/match/runaway.h engine/match/views.c \
	engine/passes/batch_gemms.c engine/passes/builtins.h engine/passes/cleanup.h \
	engine/passes/collective_batching.c engine/passes/collective_expansion.c \
	engine/passes/drop_annotations.c engine/passes/expand_attention.c engine/passes/expand_composites.c \
	engine/passes/expand_custom_calls.c engine/passes/flatten_conditionals.c \
	engine/passes/fold_constants.c engine/passes/fuse_epilogues.c engine/passes/inline_calls.c \
	engine/passes/inline_meanings.c engine/passes/library_products.c engine/passes/library_products.h \
	engine/passes/loop_hoisting.c engine/passes/loop_narrowing.c engine/passes/merge_duplicates.c \
	engine/passes/merge_duplicates.h engine/passes/merge_scan_tree.c engine/passes/sink_broadcasts.c \
	engine/passes/sink_transposes.c \
	engine/passes/sort_to_topk.c engine/passes/update_stacks.c \
	engine/plan/analysis.c engine/plan/hardware.c engine/plan/hardware.h engine/plan/index.c \
	engine/plan/index.h engine/plan/internal.h engine/plan/matvec.c engine/plan/plan.h \
	engine/plan/product_index.c engine/plan/product_index.h engine/plan/products.c \
	engine/plan/reductions.c engine/plan/shapes.c engine/plan/support.c engine/plan/support.h \
	engine/plan/windows.c
