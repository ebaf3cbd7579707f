/* Rebuilds a chain's fusion with what comes before and after it. Views of the operands cost its kernel
 * nothing, masks that are made from iotas let it skip tiles, and the results are finished and stored where
 * they are wanted. */
#include "base/checked.h"
#include "engine/pass.h"
#include "engine/plan/index.h"
#include "engine/plan/support.h"
#include "hlo/build.h"

enum { MAX_SIZE = 500, MAX_OPERANDS = 24, MAX_SEARCH_DEPTH = 12 };

typedef enum { ROLE_STREAMED, ROLE_KEPT, ROLE_SIDE, ROLE_START } Role;

/* Where the kernel has a value that follows from its results. */
typedef struct {
    const Index *index;
    int product; /* the result that it follows from, or -1 if it has one element for each row */
} Place;

typedef struct {
    const RuleSet *rules;
    Instr *fusion;
    int earlier; /* the mark of the instructions before it */
    Arena arena;
    Builder b;
    Map copies, places; /* by instruction */
    InstrVec operands, placed;
    IndexPool pool;
    int64_t batch, matrix; /* the second is the elements of the large array in one batch */
} Absorber;

static bool can_compute(Absorber *a, const Instr *instr)
{
    return instr_is_plain(instr) && shape_is_array(instr->shape) &&
           !support_refusal(a->rules, instr, &a->arena);
}

static bool is_widening(const Instr *instr)
{
    return instr->op == OP_CONVERT && type_holds(instr_type(instr), instr_type(instr->operands[0]));
}

/* The step of a vector of evenly spaced integers, such as a folded iota; else 0. */
static int64_t constant_step(const Instr *instr)
{
    ElemType type = instr_type(instr);
    if (!instr->literal || instr_dims(instr).len != 1 || instr->shape->count < 2 || type != TYPE_S32)
        return 0;
    int64_t first = scalar_load(type, instr->literal, 0).i,
            step = scalar_load(type, instr->literal, 1).i - first;
    for (int64_t i = 2; i < instr->shape->count; i++)
        if (scalar_load(type, instr->literal, i).i != first + i * step)
            return 0;
    return step;
}

/* Whether it reads no memory but through broadcasts. `budget` bounds the search. */
static bool is_generated(const Instr *instr, int *budget)
{
    if (instr->op == OP_IOTA || instr->op == OP_BROADCAST ||
        (instr->op == OP_CONSTANT && (instr->shape->count == 1 || constant_step(instr))))
        return true;
    bool generated = --*budget > 0 &&
                     (instr_is_view(instr) || (op_has(instr->op, ELEMENTWISE) && !op_has(instr->op, COSTLY)));
    for (int i = 0; generated && i < instr->arity; i++)
        generated = is_generated(instr->operands[i], budget);
    return generated;
}

/* Whether neighbours in the operand end up neither in one row nor in one column of the result's last
 * matrices. */
static bool scatters_neighbours(const Instr *transpose)
{
    Ints dims = instr_dims(transpose), order = attr_ints(transpose, A_DIMENSIONS);
    int minor = -1, after = 0;
    for (int d = 0; d < dims.len; d++)
        minor = dims.at[d] > 1 && (minor < 0 || order.at[d] > order.at[minor]) ? d : minor;
    for (int d = minor + 1; d < dims.len; d++)
        after += dims.at[d] > 1;
    return after > 1;
}

static bool is_computed_by_loop(const Instr *instr)
{
    enum { SMALL = 1 << 15 };
    while (instr_is_view(instr))
        instr = instr->operands[0];
    return instr->shape->count > SMALL && (instr->op == OP_CONCATENATE || op_has(instr->op, ELEMENTWISE));
}

static bool follows_dot(const Instr *instr)
{
    do
        instr = instr->operands[0];
    while (instr->op == OP_RESHAPE && instr->use_count == 1);
    return instr->op == OP_DOT && instr->use_count == 1;
}

/* `shared` says that something else needs it too. */
static bool is_worth_computing(const Absorber *a, const Instr *instr, Role role, bool shared)
{
    enum {
        TOO_LARGE_TO_STORE = 1 << 22,
        GENERATOR_SIZE = 32,
        NOT_WORTH_A_LAUNCH = 1 << 15,
        FOR_ONE_BLOCK = 1 << 11
    };
    if (!instr->arity)
        return instr->op == OP_IOTA || (instr->op == OP_CONSTANT && instr->shape->count == 1);
    /* The product that computes it can store it turned for all its readers, but not both ways. */
    if (instr->op == OP_TRANSPOSE && shared && instr->shape->count <= NOT_WORTH_A_LAUNCH &&
        follows_dot(instr))
        return false;
    if (instr_is_view(instr))
        return role != ROLE_SIDE || instr->op != OP_TRANSPOSE || !scatters_neighbours(instr) ||
               is_generated(instr, &(int){GENERATOR_SIZE});
    bool elementwise = op_has(instr->op, ELEMENTWISE);
    if (role == ROLE_SIDE)
        return (elementwise && is_generated(instr, &(int){GENERATOR_SIZE})) ||
               ((elementwise || instr->op == OP_BITCAST_CONVERT) && instr->shape->count >= a->matrix &&
                (!shared || instr->shape->count >= TOO_LARGE_TO_STORE));
    /* In decoding, that takes in the queries' rotary embedding. One block computes those of a batch. */
    if (role == ROLE_KEPT && instr->shape->count <= min64(NOT_WORTH_A_LAUNCH, a->batch * FOR_ONE_BLOCK) &&
        !shared && (instr->op == OP_CONCATENATE || instr->op == OP_PAD))
        return true;
    /* The kernel that computes a wide value can store it narrow. */
    if (instr->op == OP_CONVERT && !is_widening(instr) && is_computed_by_loop(instr->operands[0]))
        return false;
    return role != ROLE_START && (instr->op == OP_DYNAMIC_SLICE || is_widening(instr) ||
                                  (role == ROLE_KEPT && elementwise && !shared));
}

static Instr *spaced_integers(const Builder *b, const Instr *constant, int64_t step)
{
    Instr *iota = instr_new(b->computation->module, OP_IOTA, NULL, NULL, 0);
    build_finish(b, iota, (ShapeHint){.whole = constant->shape});
    Instr *first = build_splat(b, iota->shape, (double)scalar_load(TYPE_S32, constant->literal, 0).i);
    return build_binary(
        b, OP_ADD,
        step == 1 ? iota : build_binary(b, OP_MULTIPLY, iota, build_splat(b, iota->shape, (double)step)),
        first);
}

static Instr *copy_of(const Absorber *a, const Instr *instr)
{
    return map_get(&a->copies, KEY_OF(instr->id));
}

static Instr *remember(Absorber *a, Instr *instr, Instr *copy)
{
    return *map_slot(&a->arena, &a->copies, KEY_OF(instr->id)) = copy;
}

static Instr *add_copy(Absorber *a, Instr *instr, Instr *const *operands)
{
    Instr *copy = instr_clone(a->b.computation->module, instr, operands);
    copy->written = (Str){0};
    return remember(a, instr, instr_insert(a->b.computation, NULL, copy));
}

static Instr *import(Absorber *a, Instr *instr, Role role, bool shared, int depth)
{
    if (copy_of(a, instr))
        return copy_of(a, instr);
    int64_t step = role == ROLE_SIDE ? constant_step(instr) : 0;
    if (step && step == (int32_t)step)
        return remember(a, instr, spaced_integers(&a->b, instr, step));
    shared |= instr->use_count > 1;
    bool has_room = a->b.computation->size + depth < MAX_SIZE && a->operands.len < MAX_OPERANDS;
    if (!has_room || !is_worth_computing(a, instr, role, shared) || !can_compute(a, instr)) {
        PUSH(&a->arena, a->operands, instr);
        return remember(a, instr, computation_add_parameter(a->b.computation, instr->shape));
    }
    Instr **operands = NEW_ARRAY(&a->arena, Instr *, instr->arity);
    for (int i = 0; i < instr->arity; i++)
        operands[i] = import(a, instr->operands[i], instr->op == OP_DYNAMIC_SLICE && i ? ROLE_START : role,
                             shared, depth + 1);
    return add_copy(a, instr, operands);
}

static Role role_of(const Instr *parameter)
{
    const Instr *user = parameter->first_use->user;
    return user->op != OP_DOT ? ROLE_SIDE : user->operands[0] == parameter ? ROLE_KEPT : ROLE_STREAMED;
}

/* Returns the copy of the old body's root. The streamed operands come first, as the fewest steps suit them.
 */
static Instr *import_body(Absorber *a)
{
    Computation *old = instr_callee(a->fusion, 0);
    Instr **arguments = NEW_ARRAY(&a->arena, Instr *, old->parameters.len);
    for (Role role = ROLE_STREAMED; role <= ROLE_SIDE; role++)
        for (int i = 0; i < old->parameters.len; i++)
            if (old->parameters.at[i]->first_use && role_of(old->parameters.at[i]) == role)
                arguments[i] = import(a, a->fusion->operands[i], role, false, 0);
    return build_inline(&a->b, old, arguments);
}

/* ---- What follows the results. */

static const Place *place_of(const Absorber *a, const Instr *instr)
{
    return map_get(&a->places, KEY_OF(instr->id));
}

static void set_place(Absorber *a, Instr *instr, Place place)
{
    *map_slot(&a->arena, &a->places, KEY_OF(instr->id)) = arena_copy(&a->arena, &place, sizeof place);
    PUSH(&a->arena, a->placed, instr);
}

/* Whether it is in memory, whatever fusion decides, by the time that the kernel starts. */
static bool is_stored(const Absorber *a, const Instr *instr)
{
    return instr->op == OP_PARAMETER ||
           (instr->mark == a->earlier && instr->arity && !support_needs_kernel(instr));
}

/* Whether the kernel has the element at `index`, or can compute it without waiting for anything else. */
static bool is_at_hand(Absorber *a, const Instr *instr, const Index *index, int product, int depth)
{
    const Place *place = place_of(a, instr);
    if (place)
        return place->index == index && (place->product < 0 || place->product == product);
    if (copy_of(a, instr) || is_stored(a, instr) || instr->op == OP_IOTA || instr->literal)
        return true;
    bool found = depth < MAX_SEARCH_DEPTH && (instr_is_view(instr) || instr->op == OP_CONVERT) &&
                 can_compute(a, instr);
    return found && is_at_hand(a, instr->operands[0],
                               instr_is_view(instr) ? index_through_view(&a->pool, instr, index) : index,
                               product, depth + 1);
}

static Instr *import_at_hand(Absorber *a, Instr *instr)
{
    if (copy_of(a, instr) || !instr->arity || is_stored(a, instr))
        return import(a, instr, ROLE_START, false, 0);
    return add_copy(a, instr, (Instr *[]){import_at_hand(a, instr->operands[0])});
}

/* A large result is stored once. So if a view of it is taken in, its other users get it back from that view.
 */
static void route_through(Instr *view)
{
    Instr *x = view->operands[0];
    if (view != x->next)
        instr_move_before(view, x->next);
    Builder b = {x->parent, view->next, x};
    Arena *arena = &x->parent->module->arena;
    Instr *back = view->op == OP_RESHAPE
                      ? build_reshape(&b, view, instr_dims(x))
                      : build_transpose(&b, view, ints_inverse(arena, attr_ints(view, A_DIMENSIONS)));
    instr_redirect(x, back);
    instr_set_operand(view, 0, x);
}

static bool try_user(Absorber *a, Instr *x, Instr *user)
{
    Place place = *place_of(a, x);
    bool view = user->op == OP_RESHAPE || user->op == OP_TRANSPOSE, alone = instr_user_count(x) == 1;
    if (place_of(a, user) || !(view || op_has(user->op, ELEMENTWISE)) || !can_compute(a, user) ||
        a->b.computation->size > MAX_SIZE || (place.product >= 0 && !view && (!alone || is_widening(user))))
        return false;
    for (int i = 0; !view && i < user->arity; i++)
        if (!is_at_hand(a, user->operands[i], place.index, place.product, 0))
            return false;
    if (place.product >= 0 && !alone)
        route_through(user);
    Instr *operands[3] = {0};
    for (int i = 0; i < user->arity; i++)
        operands[i] = import_at_hand(a, user->operands[i]);
    add_copy(a, user, operands);
    set_place(
        a, user,
        (Place){user->op == OP_TRANSPOSE ? index_into_transpose(&a->pool, user, place.index) : place.index,
                place.product});
    return true;
}

static bool try_users(Absorber *a, Instr *x, InstrVec *undone)
{
    InstrVec users = {0};
    FOR_USES (use, x)
        if (!instrs_contain(*undone, use->user))
            PUSH(&a->arena, users, use->user);
    bool any = false;
    for (int i = users.len - 1; i >= 0 && !(any && place_of(a, x)->product >= 0); i--) {
        bool shared = instr_user_count(x) > 1 && place_of(a, x)->product >= 0,
             taken = try_user(a, x, users.at[i]);
        if (taken && shared)
            PUSH(&a->arena, *undone, users.at[i]->next);
        any |= taken;
    }
    return any;
}

static void import_users(Absorber *a, const Instr *results)
{
    Ints dims = instr_dims(results->operands[0]);
    const Index *row = index_variable(&a->pool, dims.at[1], 0, NULL);
    row = index_add(&a->pool, row, dims.at[1], index_variable(&a->pool, dims.at[0], 0, NULL));
    FOR_USES (use, a->fusion) {
        int i = (int)attr_int(use->user, A_INDEX);
        int64_t width = instr_dims(use->user).len == 3 ? instr_dims(use->user).at[2] : 0;
        remember(a, use->user, results->operands[i]);
        set_place(a, use->user,
                  width
                      ? (Place){index_add(&a->pool, index_variable(&a->pool, width, 0, NULL), width, row), i}
                      : (Place){row, -1});
    }
    InstrVec undone = {0}; /* the views that route_through has made */
    for (bool changed = true; changed;) {
        changed = false;
        for (int i = 0; i < a->placed.len; i++)
            changed |= try_users(a, a->placed.at[i], &undone);
    }
}

/* Whether anything that stays outside needs it. A view that was taken in on the way to a user stays if it has
 * others. */
static bool is_needed(const Absorber *a, const Instr *instr)
{
    FOR_USES (use, instr)
        if (!place_of(a, use->user) && (!copy_of(a, use->user) || is_needed(a, use->user)))
            return true;
    return instr == instr->parent->root;
}

static void remove_dead(Computation *body)
{
    for (Instr *instr = body->last, *previous; instr; instr = previous) {
        previous = instr->previous;
        if (instr_is_dead(instr))
            instr_remove(instr);
    }
}

/* Returns the new fusion. */
static Instr *absorb(const RuleSet *rules, Instr *fusion, int earlier)
{
    Module *module = fusion->parent->module;
    Absorber a = {rules, fusion, earlier, .b = {computation_new(module, "attention"), NULL, NULL}};
    a.pool.arena = &a.arena;
    FOR_INSTRS (instr, instr_callee(fusion, 0))
        if (instr->op == OP_DOT && instr_dims(instr).len == 4)
            a.matrix = instr->shape->count / (a.batch = instr_dims(instr).at[0]);
    import_users(&a, import_body(&a));
    InstrVec stored = {0}, outputs = {0};
    FOR_EACH (each, a.placed) {
        if (is_needed(&a, *each)) {
            PUSH(&a.arena, stored, *each);
            PUSH(&a.arena, outputs, copy_of(&a, *each));
        }
    }
    Computation *body = a.b.computation;
    body->root = build_op(&a.b, OP_TUPLE, outputs.at, outputs.len);
    body->is_chain = true;
    remove_dead(body);

    /* What is at hand may be written further down. */
    FOR_EACH (operand, a.operands)
        if (!(*operand)->arity && *operand != fusion->parent->first)
            instr_move_before(*operand, fusion->parent->first);
    Builder b = builder_at(fusion);
    Instr *fresh = instr_new(module, OP_FUSION, NULL, a.operands.at, a.operands.len);
    attr_of(fresh, A_FUSION_KIND)->i = FUSION_INPUT;
    attr_of(fresh, A_CALLS)->computation = body;
    instr_extras(module, fresh)->frontend_attributes = fusion->extras->frontend_attributes;
    build_finish(&b, fresh, (ShapeHint){0});
    for (int i = 0; i < stored.len; i++)
        instr_redirect(stored.at[i], build_element(&b, fresh, i));
    for (int i = a.placed.len - 1; i >= 0; i--)
        if (a.placed.at[i]->parent)
            instr_remove_dead(a.placed.at[i]);
    arena_free(&a.arena);
    return fresh;
}

bool pass_extend_chains(PassContext *c, Computation *computation)
{
    bool changed = pass_expand_attention(c, computation); /* what rules have made too late for a chain */
    int earlier = module_new_stamp(c->module);
    for (Instr *instr = computation_may_hold(computation, OP_FUSION) ? computation->first : NULL; instr;
         instr = instr->next) {
        instr_prefetch(instr->next);
        if (instr->op == OP_FUSION && instr_callee(instr, 0)->is_chain && instr->first_use &&
            pass_may_fire(c, PASS_extend_chains, OPTIONAL)) {
            pass_report(c, PASS_extend_chains, instr, NULL, NULL);
            instr = absorb(c->rules, instr, earlier);
            changed = true;
        }
        instr->mark = earlier;
    }
    return changed;
}
