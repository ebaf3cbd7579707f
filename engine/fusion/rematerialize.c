/* The third step of fusion: a large value leaves memory if the kernels that read it can compute it again
 * in less time. In a training step, the backward pass then reads an activation's input alone, and not each
 * term that the forward pass made of it. */
#include "engine/fusion/internal.h"

enum { MIN_BYTES = 1 << 21, MAX_READERS = 6, MAX_STEPS = 40, SMALLER = 16 };

/* How a value follows from what is in memory. */
typedef struct {
    Instr *value;
    Group *writer;
    InstrVec steps;   /* in operand order, ending with the value */
    InstrVec sources; /* what the steps read */
    InstrVec small;   /* the sources that a reducing writer computes, and would have to store */
} Recipe;

static bool is_step(const Instr *instr)
{
    return !instr->arity || op_has(instr->op, ELEMENTWISE) || instr_is_view(instr);
}

static bool trace(Fuser *f, Recipe *recipe, Instr *instr)
{
    Facts *facts = facts_of(f, instr);
    if (facts->stamp == f->stamp)
        return true;
    facts->stamp = f->stamp;
    const Group *writer = recipe->writer;
    bool in_memory = instr != recipe->value &&
                     (instrs_contain(writer->outputs, instr) || instrs_contain(writer->inputs, instr));
    bool small = kernel_reduces(writer->kind) && !facts->duplicated &&
                 instr->shape->count <= recipe->value->shape->count / SMALLER;
    if (in_memory || small) {
        PUSH(&f->scratch, recipe->sources, instr);
        if (!in_memory)
            PUSH(&f->scratch, recipe->small, instr);
        return true;
    }
    for (int i = 0; i < instr->arity; i++)
        if (!is_step(instr) || !trace(f, recipe, instr->operands[i]))
            return false;
    PUSH(&f->scratch, recipe->steps, instr);
    return recipe->steps.len <= MAX_STEPS;
}

static bool may_compute(const Fuser *f, const Group *reader, const Instr *value)
{
    FOR_EACH (member, reader->members)
        for (int i = 0; i < (*member)->arity; i++)
            if ((*member)->operands[i] == value && !f->rules->fusible[value->op][(*member)->op])
                return false;
    return !reader->alone;
}

/* False if there are too many, or if one can only read the value. */
static bool find_readers(Fuser *f, const Instr *value, GroupVec *readers)
{
    FOR_EACH (each, facts_of(f, value)->readers) {
        Group *reader = group_resolve(*each);
        bool known = !instrs_contain(reader->inputs, value);
        FOR_EACH (other, *readers)
            known |= *other == reader;
        if (known)
            continue;
        if (readers->len == MAX_READERS || !may_compute(f, reader, value))
            return false;
        PUSH(&f->scratch, *readers, reader);
    }
    return readers->len > 0;
}

/* A cheap estimate, which spares the planner most candidates. */
static bool saves_bytes(const Recipe *recipe, GroupVec readers)
{
    double saved = (double)shape_bytes(recipe->value->shape) * (readers.len + 0.5);
    FOR_EACH (source, recipe->sources) {
        int reads = recipe->writer->outputs.len == 1 ? -1 : 0;
        FOR_EACH (reader, readers)
            reads += !instrs_contain((*reader)->inputs, *source);
        saved -= reads * (double)shape_bytes((*source)->shape);
    }
    return saved > 0;
}

static InstrVec without(Arena *arena, InstrVec all, const Instr *unwanted)
{
    InstrVec rest = {0};
    FOR_EACH (each, all)
        if (*each != unwanted)
            PUSH(arena, rest, *each);
    return rest;
}

/* Adds what the change saves to the gain. False if no kernel can hold it. */
static bool weigh(Fuser *f, Draft *change, double *gain)
{
    Group *group = change->group;
    group_plan(f, group);
    change->members = fusion_needed(f, change->members, change->outputs);
    *gain += group->microseconds;
    if (!change->outputs.len)
        return true;
    if (group->alone || change->members.len > MAX_MEMBERS ||
        !plan_kernel(&f->scratch, &f->hardware, change->members, change->outputs, &change->plan))
        return false;
    *gain -= change->plan.microseconds;
    return change->plan.buffers <= MAX_MERGED_BUFFERS;
}

static void apply(Fuser *f, const Draft *change)
{
    Group *group = change->group;
    FOR_EACH (input, group->inputs) {
        GroupVec *readers = &facts_of(f, *input)->readers;
        int kept = 0;
        FOR_EACH (reader, *readers)
            if (group_resolve(*reader) != group)
                readers->at[kept++] = *reader;
        readers->len = kept;
    }
    FOR_EACH (output, change->outputs)
        facts_of(f, *output)->group = group;
    draft_adopt(f, change);
    FOR_EACH (input, group->inputs)
        PUSH(&f->arena, facts_of(f, *input)->readers, group);
    group->settled = false;
    FOR_EACH (output, group->outputs)
        FOR_EACH (reader, facts_of(f, *output)->readers)
            group_resolve(*reader)->settled = false;
    if (!change->outputs.len)
        f->order.at[group->position] = NULL;
}

static bool try_changes(Fuser *f, Draft *changes, int count)
{
    double gain = 0;
    for (int i = 0; i < count; i++)
        if (!weigh(f, &changes[i], &gain))
            return false;
    for (int i = 0; gain > 0 && i < count; i++)
        apply(f, &changes[i]);
    return gain > 0;
}

static bool recompute(Fuser *f, Group *writer, Instr *value, GroupVec readers)
{
    Recipe recipe = {value, .writer = writer};
    group_plan(f, writer);
    f->stamp++;
    if (!trace(f, &recipe, value) || !saves_bytes(&recipe, readers))
        return false;
    fusion_sort(f, recipe.steps);
    fusion_sort(f, recipe.small);
    Draft changes[MAX_READERS + 1] = {
        {writer, writer->members,
         .outputs = fusion_join(f, without(&f->scratch, writer->outputs, value), recipe.small)}};
    for (int i = 0; i < readers.len; i++)
        changes[i + 1] = (Draft){readers.at[i], fusion_join(f, readers.at[i]->members, recipe.steps),
                                 .outputs = readers.at[i]->outputs};
    if (!try_changes(f, changes, readers.len + 1))
        return false;
    pass_report(f->context, PASS_rematerialize, value, "is not stored, and its readers compute it again",
                NULL);
    FOR_EACH (step, recipe.steps)
        facts_of(f, *step)->duplicated = true;
    return true;
}

/* The other way round: the reader's first use of the value is narrower, as the mask of a relu is, and the
 * writer stores that instead. */
static bool narrow(Fuser *f, Group *writer, Instr *value, Group *reader)
{
    Instr *user = NULL;
    FOR_EACH (member, reader->members) {
        if (!instrs_contain((InstrVec){(*member)->operands, (*member)->arity, 0}, value))
            continue;
        if (user)
            return false;
        user = *member;
    }
    if (!user || !op_has(user->op, ELEMENTWISE) || shape_bytes(user->shape) >= shape_bytes(value->shape) ||
        facts_of(f, user)->duplicated || instrs_contain(reader->outputs, user))
        return false;
    InstrVec steps = {0};
    for (int i = 0; i < user->arity; i++) {
        Instr *operand = user->operands[i];
        if (operand == value)
            continue;
        if (operand->op != OP_BROADCAST || operand->operands[0]->arity || !facts_of(f, operand)->duplicated ||
            !facts_of(f, operand->operands[0])->duplicated)
            return false;
        PUSH(&f->scratch, steps, operand->operands[0]);
        PUSH(&f->scratch, steps, operand);
    }
    PUSH(&f->scratch, steps, user);
    fusion_sort(f, steps);
    Draft changes[] = {
        {writer, fusion_join(f, writer->members, steps),
         .outputs = fusion_join(f, without(&f->scratch, writer->outputs, value), (InstrVec){&user, 1, 1})},
        {reader, without(&f->scratch, reader->members, user), .outputs = reader->outputs}};
    if (!try_changes(f, changes, COUNT_OF(changes)))
        return false;
    pass_report(f->context, PASS_rematerialize, value, "is not stored, and its kernel stores the narrower",
                user);
    return true;
}

static bool try_to_drop(Fuser *f, Group *writer, Instr *value)
{
    if (value == f->computation->root || shape_bytes(value->shape) < MIN_BYTES ||
        !pass_may_fire(f->context, PASS_rematerialize, OPTIONAL))
        return false;
    ArenaMark mark = arena_mark(&f->scratch);
    GroupVec readers = {0};
    bool dropped =
        find_readers(f, value, &readers) && (recompute(f, writer, value, readers) ||
                                             (readers.len == 1 && narrow(f, writer, value, readers.at[0])));
    arena_rewind(&f->scratch, mark);
    if (dropped)
        facts_of(f, value)->group = NULL;
    return dropped;
}

/* Later values go first, so that their readers have come to need the earlier ones. */
bool fusion_rematerialize(Fuser *f)
{
    bool changed = false;
    for (int i = f->order.len - 1; i >= 0; i--) {
        Group *group = f->order.at[i];
        InstrVec outputs = group && !group->alone ? group->outputs : (InstrVec){0};
        for (int k = outputs.len - 1; k >= 0; k--)
            changed |= try_to_drop(f, group, outputs.at[k]);
    }
    return changed;
}
