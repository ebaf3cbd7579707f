/* What can be known of a while loop, and the same loop on part of its state. All of it sees through fusions.
 */
#ifndef HLO_LOOP_H
#define HLO_LOOP_H

#include "hlo/graph.h"

/* Whether the body passes that leaf of the state on unchanged. */
bool loop_passes_leaf(const Instr *loop, int leaf);
/* The same for an element of a tuple. */
bool loop_passes_element(const Instr *loop, int element);

/* For a counter that goes from a constant to a constant in constant steps, without wrapping around. Else -1.
 */
int64_t loop_trip_count(const Instr *loop);

/* The elements that start as a constant and never change. */
Ints loop_constant_elements(Arena *arena, const Instr *loop);
/* The elements on which the condition, a side effect, or what is used after the loop depends. */
Ints loop_needed_elements(Arena *arena, const Instr *loop);

/* Whether it starts from a tuple, and nothing annotates its state. */
bool loop_has_plain_state(const Instr *loop);

/* These make the parts of a loop whose state is only the `kept` elements, where the others are constant or
 * not needed. They return NULL if the loop's state is not a plain tuple. */
Computation *loop_narrowed_condition(const Instr *loop, Ints kept);
Computation *loop_narrowed_body(const Instr *loop, Ints kept);
/* From the narrow loop's result and the original start, a tuple of the original shape. */
Computation *loop_widening(const Instr *loop, Ints kept);

/* loop_hoist.c: from the start to the result, with the body's invariant work done once. NULL if it has none.
 */
Computation *loop_hoisting(Arena *arena, const Instr *loop);

#endif
