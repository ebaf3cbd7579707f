/* A scan over layers takes each layer's cache out of one stack, changes a little of it, and writes all of it
 * into another stack. That one can start as the first instead, and take only the change. The first is then
 * left for loop_drops_unused_state. */
#include "engine/pass.h"
#include "hlo/build.h"
#include "hlo/loop.h"

static bool is_integer(const Instr *instr, int64_t value)
{
    Scalar scalar;
    return instr_splat_value(instr, &scalar) && scalar.i == value;
}

/* Its number in the state, or -1. */
static int element_of(const Instr *instr)
{
    return instr->op == OP_GET_TUPLE_ELEMENT && instr_is_plain(instr) &&
                   instr->operands[0]->op == OP_PARAMETER
               ? (int)attr_int(instr, A_INDEX)
               : -1;
}

/* Whether it goes through all numbers below the trip count, upwards or downwards. */
static bool counts_trips(const Instr *loop, const Instr *index)
{
    if (index->op == OP_SUBTRACT && is_integer(index->operands[0], loop_trip_count(loop) - 1))
        index = index->operands[1];
    int element = element_of(index);
    const Instr *next = element < 0 ? NULL : attr_computation(loop, A_BODY)->root->operands[element];
    return next && next->op == OP_ADD && next->operands[0] == index && is_integer(next->operands[1], 1) &&
           is_integer(loop->operands[0]->operands[element], 0) && type_info[instr_type(index)].bits >= 32 &&
           loop_trip_count(loop) <= INT32_MAX;
}

/* How often the computation takes that element of its state; more than once if it uses the state whole. */
static int times_taken(const Computation *computation, int element)
{
    int count = 0;
    FOR_USES (use, computation->parameters.at[0])
        count += use->user->op != OP_GET_TUPLE_ELEMENT ? 2 : attr_int(use->user, A_INDEX) == element;
    return count;
}

/* Whether the loop writes one layer of that element in each trip, all of them in the end, and reads none. */
static bool fills_stack(const Instr *loop, int element)
{
    const Computation *body = attr_computation(loop, A_BODY);
    const Instr *write = body->root->operands[element];
    if (write->op != OP_DYNAMIC_UPDATE_SLICE || !instr_is_plain(write) || !write->shape->count ||
        !instr_dims(write).len || element_of(write->operands[0]) != element)
        return false;
    int64_t layers = instr_dims(write).at[0];
    return instr_dims(write->operands[1]).at[0] == 1 &&
           write->operands[1]->shape->count * layers == write->shape->count && instr_user_count(write) == 1 &&
           instr_user_count(write->operands[0]) == 1 && times_taken(body, element) == 1 &&
           !times_taken(attr_computation(loop, A_CONDITION), element) && layers == loop_trip_count(loop) &&
           counts_trips(loop, write->operands[2]);
}

static Instr *before_reshape(Instr *instr)
{
    return instr->op == OP_RESHAPE && instr_is_plain(instr) ? instr->operands[0] : instr;
}

/* The invariant element of which `layer` is the part that `write` writes in its own, or -1. */
static int source_of(const Instr *loop, const Instr *write, const Instr *layer)
{
    bool same = layer->op == OP_DYNAMIC_SLICE && instr_is_plain(layer) &&
                layer->operands[0]->shape == write->shape && layer->shape == write->operands[1]->shape &&
                layer->operands[1] == write->operands[2];
    int element = same ? element_of(layer->operands[0]) : -1;
    return element >= 0 && loop_passes_element(loop, element) ? element : -1;
}

static bool is_change(const Instr *instr)
{
    return (instr->op == OP_DYNAMIC_UPDATE_SLICE || (instr->op == OP_SCATTER && instr->arity == 3)) &&
           instr_is_plain(instr);
}

/* If anything else read the old layer, it would need a copy. */
static bool can_change_stack(const Instr *write, Instr *change)
{
    Ints whole = instr_dims(write), dims = instr_dims(change);
    const Instr *old = change->operands[0], *layer = before_reshape(change->operands[0]);
    bool takes_counter = change->op == OP_SCATTER
                             ? dims.len < whole.len && type_info[instr_type(change->operands[1])].bits >= 32
                             : dims.len && change->operands[2]->shape == write->operands[2]->shape;
    return takes_counter && (dims.len == whole.len || dims.len == whole.len - 1) &&
           ints_equal((Ints){dims.at + dims.len - (whole.len - 1), whole.len - 1},
                      (Ints){whole.at + 1, whole.len - 1}) &&
           change->operands[1]->shape->count && instr_user_count(old) == 1 && instr_user_count(layer) == 1;
}

static Instr *update_in_stack(const Builder *b, const Instr *change, Instr *stack, Instr *counter)
{
    Arena *arena = &change->parent->module->arena;
    int rank = instr_dims(stack).len, inner = rank - 1;
    Ints part = instr_dims(change->operands[1]);
    int64_t *dims = NEW_ARRAY(arena, int64_t, rank);
    Instr **operands = NEW_ARRAY(arena, Instr *, 2 + rank);
    dims[0] = 1;
    for (int d = 0; d < inner; d++) {
        dims[1 + d] = part.at[part.len - inner + d];
        operands[3 + d] = change->operands[change->arity - inner + d];
    }
    operands[0] = stack;
    operands[1] = build_reshape(b, change->operands[1], (Ints){dims, rank});
    operands[2] = counter;
    return build_op(b, OP_DYNAMIC_UPDATE_SLICE, operands, 2 + rank);
}

static Ints each_plus_one(Arena *arena, Ints dims)
{
    int64_t *next = NEW_ARRAY(arena, int64_t, dims.len);
    for (int i = 0; i < dims.len; i++)
        next[i] = dims.at[i] + 1;
    return (Ints){next, dims.len};
}

/* The counter becomes the first component of each index vector. */
static Instr *scatter_in_stack(const Builder *b, const Instr *change, Instr *stack, Instr *counter)
{
    Module *module = change->parent->module;
    Arena *arena = &module->arena;
    Instr *indices = change->operands[1];
    int axis = (int)attr_int(change, A_INDEX_VECTOR_DIM);
    if (axis == instr_dims(indices).len)
        indices = build_reshape(b, indices, ints_concat(arena, instr_dims(indices), INTS(1)));
    Ints dims = ints_copy(arena, instr_dims(indices));
    ((int64_t *)dims.at)[axis] = 1;
    Instr *parts[] = {build_broadcast(b, build_convert(b, counter, instr_type(indices)), dims, (Ints){0}),
                      indices},
          *joined = instr_new(module, OP_CONCATENATE, NULL, parts, COUNT_OF(parts));
    attr_of(joined, A_DIMENSIONS)->ints = ints_copy(arena, INTS(axis));
    Instr *operands[] = {stack, build_finish(b, joined, (ShapeHint){0}), change->operands[2]},
          *scatter = instr_clone(module, change, operands);
    scatter->shape = stack->shape;
    scatter->written = (Str){0};
    static const AttrId of_operand[] = {A_INSERTED_WINDOW_DIMS, A_SCATTER_DIMS_TO_OPERAND_DIMS,
                                        A_INPUT_BATCHING_DIMS};
    for (const AttrId *id = of_operand; id < of_operand + COUNT_OF(of_operand); id++)
        attr_of(scatter, *id)->ints = ints_concat(arena, *id == A_INPUT_BATCHING_DIMS ? (Ints){0} : INTS(0),
                                                  each_plus_one(arena, attr_ints(change, *id)));
    return instr_insert(b->computation, b->before, scatter);
}

/* Applies it to the stack, from which its other users then take their layer. Returns the new stack. */
static Instr *change_stack(const Instr *write, Instr *change, int element)
{
    const Instr *mark = change->previous;
    Builder b = builder_at(change);
    Instr *counter = write->operands[2], *old = build_element(&b, write->parent->parameters.at[0], element);
    Instr *stack = (change->op == OP_SCATTER ? scatter_in_stack : update_in_stack)(&b, change, old, counter),
          *layer = build_dynamic_slice(&b, stack, 0, counter, 1);
    graph_replace_built(change, build_reshape(&b, layer, instr_dims(change)), mark);
    return stack;
}

static bool update_stack(PassContext *c, Instr *loop, int element)
{
    Instr *start = loop->operands[0], *root = attr_computation(loop, A_BODY)->root,
          *write = root->operands[element], *written = before_reshape(write->operands[1]);
    bool changes = is_change(written);
    int source = source_of(loop, write, changes ? before_reshape(written->operands[0]) : written);
    if (source < 0 || (changes && !can_change_stack(write, written)) ||
        !pass_may_fire(c, PASS_update_stacks, OPTIONAL))
        return false;
    pass_report(c, PASS_update_stacks, start->operands[source], "is updated in place by", loop);
    instr_set_operand(root, element, changes ? change_stack(write, written, element) : write->operands[0]);
    instr_remove_dead(write);
    Instr *empty = start->operands[element];
    instr_set_operand(start, element, start->operands[source]);
    instr_remove_dead(empty);
    loop->visited = 0; /* the rules must look at its results again */
    return true;
}

static bool owns_its_parts(const PassContext *c, const Instr *loop)
{
    const Computation *body = attr_computation(loop, A_BODY);
    return loop_has_plain_state(loop) && instr_user_count(loop->operands[0]) == 1 &&
           c->callers[body->id].count == 1 && body->root->op == OP_TUPLE && !body->root->first_use;
}

bool pass_update_stacks(PassContext *c, Computation *computation)
{
    if (!computation_may_hold(computation, OP_WHILE))
        return false;
    bool changed = false;
    FOR_INSTRS (loop, computation)
        for (int i = 0; loop->op == OP_WHILE && owns_its_parts(c, loop) && i < loop->shape->arity; i++)
            changed |= fills_stack(loop, i) && update_stack(c, loop, i);
    return changed;
}
