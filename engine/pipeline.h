/* Everything that changes the graph between reading and code generation, in order.
 *
 * RULES(phase) applies the rules of a phase until none fires. PASS(name, kind, phases, relaxations, summary)
 * is a rewrite that is written in C. Users list, trace, limit and disable it by that name, as they do a rule.
 * Its kind says who calls it:
 *
 *     ON_COMPUTATIONS   bool pass_NAME(PassContext *, Computation *), for each computation, callees first
 *     ON_MODULE         bool pass_NAME(PassContext *), once
 *     WITH_RULES        sweep.c, at each instruction before it tries the rules
 *     WITH_KERNELS      make_kernels, in the course of its work
 *
 * The functions return whether they changed anything. A row runs once if any of its phases is selected.
 * pass.h has what a pass must do at each place that it changes, and man/rewrite-rules.5 lists the passes. */
#ifndef ENGINE_PIPELINE_H
#define ENGINE_PIPELINE_H

/* clang-format off */
#define PIPELINE(RULES, PASS)                                                                               \
    PASS(drop_annotations, ON_MODULE, EVERY_PHASE, 0,                                                       \
         "drops shardings, control dependencies and copies from a module that is to be run")                \
    PASS(expand_custom_calls, ON_COMPUTATIONS, IN_PHASE(EXPAND), 0,                                         \
         "replaces a custom call of JAX or XLA by its meaning, in a module that is to be run")              \
    PASS(expand_composites, ON_COMPUTATIONS, IN_PHASE(EXPAND), 0,                                           \
         "replaces a scaled-dot, and the like, by other operations")                                         \
    PASS(remove_dead_code, WITH_RULES, EVERY_PHASE, 0, "removes an instruction that nothing uses")          \
    PASS(inline_calls, WITH_RULES, EVERY_PHASE, 0, "replaces a call or a fusion by its body")               \
    PASS(merge_duplicates, WITH_RULES, EVERY_PHASE, 0, "replaces an instruction by an equal, earlier one")  \
    PASS(fold_constants, WITH_RULES, EVERY_PHASE, 0, "evaluates an operation on small constants")           \
    PASS(merge_scan_tree, ON_COMPUTATIONS, IN_PHASE(SIMPLIFY), RELAX_ROUNDING,                              \
         "replaces the tree of slices that associative_scan writes by a running total")                     \
    RULES(SIMPLIFY)                                                                                         \
    PASS(sink_broadcasts, ON_COMPUTATIONS, IN_PHASE(EXPAND), 0,                                             \
         "moves a mask, or another cheap and large invariant, into the loop that reads it")                 \
    PASS(update_stacks, ON_COMPUTATIONS, IN_PHASE(EXPAND), 0,                                               \
         "lets a loop change a stack in place, where it would copy each layer to another")                  \
    RULES(EXPAND)                                                                                           \
    PASS(expand_attention, ON_COMPUTATIONS, IN_PHASE(EXPAND), 0,                                            \
         "writes an attention operation out as a softmax and a dot")                                        \
    PASS(form_chains, ON_COMPUTATIONS, IN_PHASE(EXPAND), RELAX_ROUNDING,                                    \
         "computes attention and its gradient without storing the scores")                                  \
    RULES(LIBRARY)                                                                                          \
    PASS(sort_to_topk, ON_COMPUTATIONS, IN_PHASE(LOWER), 0,                                                 \
         "selects the few elements of a sort that are used, in place of sorting them all")                  \
    RULES(LOWER)                                                                                            \
    RULES(FUSE)                                                                                             \
    PASS(inline_meanings, ON_MODULE, IN_PHASE(FUSE), 0,                                                     \
         "replaces a custom call that no plugin supplies by its meaning, and starts over")                  \
    PASS(sink_transposes, ON_COMPUTATIONS, IN_PHASE(FUSE), 0,                                               \
         "moves a transpose into a loop that takes only slices of it")                                      \
    PASS(flatten_conditionals, ON_COMPUTATIONS, IN_PHASE(FUSE), 0,                                          \
         "computes all branches of a small conditional, and selects one")                                   \
    PASS(extend_chains, ON_COMPUTATIONS, IN_PHASE(FUSE), 0,                                                 \
         "moves views, masks and what follows the results into an attention kernel")                        \
    PASS(make_kernels, ON_MODULE, IN_PHASE(FUSE), 0, "gives each operation of a computation a kernel")      \
    PASS(fuse_producers, WITH_KERNELS, IN_PHASE(FUSE), 0, "computes a value in the kernels that use it")    \
    PASS(merge_kernels, WITH_KERNELS, IN_PHASE(FUSE), 0, "makes one kernel of two, where that is faster")   \
    PASS(rematerialize, WITH_KERNELS, IN_PHASE(FUSE), 0,                                                    \
         "computes a large value again, where that is faster than storing it")                       \
    PASS(fuse_epilogues, ON_COMPUTATIONS, IN_PHASE(FUSE), 0,                                                \
         "when compiling, lets one generated kernel compete with a library's product and the loop after it") \
    PASS(batch_gemms, ON_COMPUTATIONS, IN_PHASE(FUSE), 0,                                                   \
         "when compiling, gives one launch to short gemms that share a matrix")
/* clang-format on */

#define IN_PHASE(phase) (1u << PHASE_##phase)
#define EVERY_PHASE ((1u << PHASE_COUNT) - 1)
#define SKIP_ROW(...)

#define AS_ENUM(name, ...) PASS_##name,
typedef enum { PIPELINE(SKIP_ROW, AS_ENUM) PASS_COUNT } PassId;
#undef AS_ENUM

#endif
