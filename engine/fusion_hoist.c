/* What a loop's body computes from invariants alone, such as joined or narrowed weights, is computed once
 * ahead of the loop, and becomes another element of its state. */
#include "base/checked.h"
#include "engine/fusion_internal.h"
#include "hlo/build.h"

enum { LEAST_BYTES = 1 << 12, MOST_BYTES = 1 << 28 }; /* of a value's sources; of all that a loop keeps */

typedef struct {
    bool invariant;
    bool wanted;    /* by something that stays in the body */
    bool moves;     /* it is computed ahead of the loop */
    int64_t bytes;  /* that computing it must read, at most its own */
    Instr *outside; /* its copy there */
} Note;

typedef struct {
    Instr *loop;
    Computation *body;
    Arena *arena;
    Note *notes; /* by Instr.mark */
    InstrVec hoisted;
} Hoister;

static Note *note_of(const Hoister *h, const Instr *instr)
{
    return &h->notes[instr->mark];
}

static bool is_read_by_element(const Instr *tuple)
{
    FOR_USES (use, tuple)
        if (use->user->op != OP_GET_TUPLE_ELEMENT)
            return false;
    return tuple != tuple->parent->root && fusion_is_plain(tuple);
}

static bool is_element(const Instr *instr, int64_t element)
{
    return instr->op == OP_GET_TUPLE_ELEMENT && instr->operands[0]->op == OP_PARAMETER &&
           attr_int(instr, A_INDEX) == element;
}

static void find_invariants(const Hoister *h)
{
    int position = 0;
    FOR_INSTRS (instr, h->body) {
        instr->mark = position++;
        Note *note = note_of(h, instr);
        if (!shape_is_array(instr->shape) || !fusion_is_plain(instr))
            continue;
        if (instr->op == OP_GET_TUPLE_ELEMENT) {
            int64_t element = attr_int(instr, A_INDEX);
            note->invariant =
                is_element(instr, element) && is_element(h->body->root->operands[element], element);
            note->bytes = shape_bytes(instr->shape);
            continue;
        }
        note->invariant = (op_info[instr->op].kinds || instr->op == OP_CONSTANT) && !instr_has_effects(instr);
        for (int i = 0; note->invariant && i < instr->arity; i++) {
            note->invariant = note_of(h, instr->operands[i])->invariant;
            note->bytes =
                min64(note->bytes + note_of(h, instr->operands[i])->bytes, shape_bytes(instr->shape));
        }
    }
}

/* Reading it must cost no more than computing it did, and the body must want all of it. */
static bool is_worth_keeping(const Hoister *h, const Instr *instr)
{
    int64_t bytes = shape_bytes(instr->shape), read = 0;
    for (int i = 0; i < instr->arity; i++)
        read = min64(read + note_of(h, instr->operands[i])->bytes, MOST_BYTES);
    FOR_USES (use, instr)
        if (use->user->op == OP_DYNAMIC_SLICE || use->user->op == OP_GATHER)
            return false;
    return !index_is_view(instr) && read >= max64(bytes, LEAST_BYTES);
}

static void choose(Hoister *h)
{
    int64_t room = MOST_BYTES;
    for (Instr *instr = h->body->last; instr; instr = instr->previous) {
        Note *note = note_of(h, instr);
        bool stays = !note->invariant || note->wanted;
        if (note->invariant && note->wanted && instr->op != OP_GET_TUPLE_ELEMENT &&
            is_worth_keeping(h, instr) && shape_bytes(instr->shape) <= room) {
            room -= shape_bytes(instr->shape);
            PUSH(h->arena, h->hoisted, instr);
            note->moves = true;
            stays = false;
        }
        for (int i = 0; instr->op != OP_GET_TUPLE_ELEMENT && i < instr->arity; i++) {
            note_of(h, instr->operands[i])->wanted |= stays;
            note_of(h, instr->operands[i])->moves |= note->moves;
        }
    }
}

static void copy_out(const Hoister *h)
{
    Computation *parent = h->loop->parent;
    FOR_INSTRS (instr, h->body) {
        Note *note = note_of(h, instr);
        if (note->moves && instr->op == OP_GET_TUPLE_ELEMENT) {
            note->outside = h->loop->operands[0]->operands[attr_int(instr, A_INDEX)];
        } else if (note->moves) {
            Instr *copy = instr_clone(parent->module, instr, instr->operands);
            for (int i = 0; i < instr->arity; i++)
                copy->operands[i] = note_of(h, instr->operands[i])->outside;
            note->outside = instr_insert(parent, h->loop, copy);
        }
    }
}

static Instr *longer_tuple(const Hoister *h, Builder b, const Instr *tuple, Instr *const *more)
{
    InstrVec all = {0};
    for (int i = 0; i < tuple->arity + h->hoisted.len; i++)
        PUSH(h->arena, all, i < tuple->arity ? tuple->operands[i] : more[i - tuple->arity]);
    return build_op(&b, OP_TUPLE, all.at, all.len);
}

static void extend_state(const Hoister *h)
{
    Instr *initial = h->loop->operands[0], *root = h->body->root, *state = h->body->parameters.at[0];
    Instr **more = NEW_ARRAY(h->arena, Instr *, h->hoisted.len);
    for (int i = 0; i < h->hoisted.len; i++)
        more[i] = note_of(h, h->hoisted.at[i])->outside;
    Instr *start = longer_tuple(h, builder_at(h->loop), initial, more);
    instr_set_operand(h->loop, 0, start);
    fusion_reshape_in_place(h->loop, start->shape);
    fusion_reshape_in_place(state, start->shape);
    fusion_reshape_in_place(attr_computation(h->loop, A_CONDITION)->parameters.at[0], start->shape);
    for (int i = 0; i < h->hoisted.len; i++) {
        more[i] = build_element(&(Builder){h->body, state->next, NULL}, state, initial->arity + i);
        instr_redirect(h->hoisted.at[i], more[i]);
    }
    h->body->root = longer_tuple(h, (Builder){h->body, NULL, root}, root, more);
    fusion_remove_dead(h->body);
    instr_remove_dead(initial);
}

void fusion_hoist(Instr *loop, Arena *scratch)
{
    Hoister h = {loop, attr_computation(loop, A_BODY), .arena = scratch};
    const Instr *root = h.body->root;
    if (root->op != OP_TUPLE || root->first_use || !fusion_is_plain(root) || !is_read_by_element(loop) ||
        !is_read_by_element(h.body->parameters.at[0]) ||
        !is_read_by_element(attr_computation(loop, A_CONDITION)->parameters.at[0]))
        return;
    h.notes = NEW_ARRAY(scratch, Note, h.body->size);
    find_invariants(&h);
    choose(&h);
    if (!h.hoisted.len)
        return;
    copy_out(&h);
    extend_state(&h);
}
