/* Scheduling loops and conditionals. */
#include "codegen/schedule/schedule.h"

#include "hlo/loop.h"

/* The memory of the values, as a callee sees it: it may use it, but not free it. */
static Place **places_for_callee(Walk *w, Value **values, int count, bool writable)
{
    Place **places = NEW_ARRAY(&w->s->arena, Place *, count);
    for (int i = 0; i < count; i++)
        places[i] = arena_copy(
            &w->s->arena, &(Place){.buffer = values[i]->place->buffer, .writable = writable}, sizeof(Place));
    return places;
}

static bool add_body(Walk *w, Step *step, Computation *computation, Place **parameters, Place **results)
{
    Steps body = {0};
    bool ok = schedule_computation(w->s, computation, parameters, results, &body);
    PUSH(&w->s->program->arena, step->bodies, body);
    return ok;
}

static bool schedule_while(Walk *w, Instr *loop)
{
    int count = loop->shape->leaves;
    Value **initial = walk_leaves(w, loop->operands[0]), **state = walk_leaves(w, loop);
    /* Of several leaves that start as one value, the last takes its place and the others copy it. */
    for (int last = 0; last < 2; last++) {
        for (int i = 0; i < count; i++) {
            if (state[i] == initial[i] || (state[i]->preferred == initial[i]->place) != last)
                continue;
            walk_place_over(w, state[i], initial[i]);
            initial[i]->current_uses--;
        }
    }
    int64_t trips = loop_trip_count(loop);
    Step *step = walk_add_step(w, trips < 0 ? STEP_WHILE : STEP_COUNTED_LOOP, loop);
    step->number = trips;
    if (trips < 0) {
        Value again = {.place = walk_scratch(w, 1)};
        PUSH(&w->s->program->arena, step->buffers, again.place->buffer);
        if (!add_body(w, step, attr_computation(loop, A_CONDITION), places_for_callee(w, state, count, false),
                      places_for_callee(w, (Value *[]){&again}, 1, true)))
            return false;
        walk_free_scratch(w, again.place);
    }
    Place **places = places_for_callee(w, state, count, true);
    for (int i = 0; i < count; i++)
        places[i]->writable = state[i] != initial[i];
    return add_body(w, step, attr_computation(loop, A_BODY), places, places);
}

static bool schedule_conditional(Walk *w, Instr *conditional)
{
    int count = conditional->shape->leaves;
    Value **results = walk_leaves(w, conditional);
    for (int i = 0; i < count; i++)
        walk_place(w, results[i]);
    Step *step = walk_add_step(w, STEP_CONDITIONAL, conditional);
    step->number = instr_type(conditional->operands[0]) == TYPE_PRED;
    PUSH(&w->s->program->arena, step->buffers, walk_leaves(w, conditional->operands[0])[0]->place->buffer);
    for (int branch = 0; branch + 1 < conditional->arity; branch++) {
        const Instr *operand = conditional->operands[branch + 1];
        if (!add_body(w, step, instr_callee(conditional, branch),
                      places_for_callee(w, walk_leaves(w, operand), operand->shape->leaves, false),
                      places_for_callee(w, results, count, true)))
            return false;
    }
    return true;
}

bool schedule_control(Walk *w, Instr *instr)
{
    int first_kernel = w->s->specs->len;
    if (!(instr->op == OP_WHILE ? schedule_while : schedule_conditional)(w, instr))
        return false;
    schedule_persistent(w, first_kernel);
    return true;
}
