/* Scheduling a library call of any kind. It becomes a choice between the library and a kernel that computes
 * its meaning. */
#include "codegen/schedule/library.h"

#include "codegen/kernels/depthwise.h"
#include "codegen/linalg/linalg.h"
#include "hlo/library/product.h"

/* One of the call's own buffers, which the choice now lists too. */
static Buffer use_buffer(LibraryStep *c, int number)
{
    const Instr *instr = c->instr;
    Buffer buffer = c->buffers.at[number];
    buffer.written = number >= instr->arity;
    const Shape *shape =
        buffer.written ? shape_leaf(instr->shape, number - instr->arity) : instr->operands[number]->shape;
    choice_add_buffer(&c->w->s->program->arena, &c->choice, buffer, shape->type);
    return buffer;
}

Buffer library_scratch(LibraryStep *c, int64_t bytes)
{
    Place *place = walk_scratch(c->w, bytes);
    PUSH(&c->w->s->arena, c->scratch, place);
    Buffer buffer = place->buffer;
    buffer.written = true;
    choice_add_buffer(&c->w->s->program->arena, &c->choice, buffer, TYPE_NONE);
    return buffer;
}

Step *library_add_kernel(LibraryStep *c, Steps *steps, OwnKernel kernel, Buffers buffers)
{
    Scheduler *s = c->w->s;
    Arena *lasting = &s->module->arena;
    void **slot =
        map_slot(&s->arena, &s->kernels, str_of(arena_printf(&s->arena, "%s %s", kernel.name, kernel.key)));
    if (!*slot) {
        kernel.arguments = arena_copy(lasting, kernel.arguments, kernel.size);
        KernelSpec spec = {.buffer_count = buffers.len,
                           .fallback = true,
                           .own = arena_copy(lasting, &kernel, sizeof kernel)};
        *slot = arena_copy(&s->arena, &(int){scheduler_add_kernel(s, kernel.name, &spec)}, sizeof(int));
    }
    Step *step = walk_add_step(&(Walk){.s = s, .steps = steps}, STEP_KERNEL, c->instr);
    step->kernel = *(const int *)*slot;
    s->specs->at[step->kernel].fallback &= kernel.is_fallback;
    for (int i = 0; i < buffers.len; i++) {
        PUSH(&s->program->arena, step->buffers, buffers.at[i]);
        step->buffers.at[i].written = i >= kernel.operands;
        step->work.bytes += (double)buffers.at[i].size;
    }
    return step;
}

static Buffer list_addresses(LibraryStep *c, Steps *steps, Buffer of, int64_t bytes, int64_t count)
{
    Buffer buffers[] = {of, library_scratch(c, count * (int64_t)sizeof(uint64_t))};
    EqualParts parts = {count, bytes / count};
    const char *key = arena_printf(&c->w->s->arena, "%lld of %lld", (long long)count, (long long)parts.bytes);
    library_add_kernel(c, steps,
                       (OwnKernel){"addresses", key, emit_addresses_kernel, &parts, sizeof parts, 1, false},
                       (Buffers){buffers, 2, 2});
    return buffers[1];
}

/* The library's step, after a copy of each operand that it overwrites. */
static Steps library_alternative(LibraryStep *c, const LibraryCall *call, const CallBuffer *uses)
{
    Scheduler *s = c->w->s;
    Steps steps = {0};
    Step step = {.kind = STEP_LIBRARY,
                 .name = c->choice.name,
                 .source = c->choice.source,
                 .work = c->choice.work,
                 .call = call};
    for (const CallBuffer *use = uses; use < uses + call_forms[call->op]->buffers; use++) {
        bool lists = use->role == BUFFER_ADDRESSES;
        int64_t bytes = shape_bytes(c->instr->operands[(lists ? &uses[use->of] : use)->operand]->shape);
        Buffer buffer = lists ? list_addresses(c, &steps, step.buffers.at[use->of], bytes, use->count)
                        : use->role == BUFFER_SCRATCH ? library_scratch(c, bytes)
                        : use->role == BUFFER_OPERAND ? use_buffer(c, use->operand)
                                                      : use_buffer(c, c->instr->arity + use->result);
        if (use->role == BUFFER_SCRATCH || use->role == BUFFER_IN_PLACE)
            walk_copy(&(Walk){.s = s, .steps = &steps}, buffer, use_buffer(c, use->operand), bytes);
        PUSH(&s->program->arena, step.buffers, buffer);
    }
    PUSH(&s->program->arena, steps, step);
    return steps;
}

/* Adds a kernel that applies an elementwise function to the result in place, if the function is not NULL. */
static bool add_finish(LibraryStep *c, Instr *(*finish)(const Builder *, const Instr *, Instr *),
                       Steps *steps)
{
    if (!finish)
        return true;
    Builder b = {computation_new(c->w->s->module, NULL), NULL, c->instr};
    b.computation->root = finish(&b, c->instr, computation_add_parameter(b.computation, c->instr->shape));
    KernelSpec spec;
    if (!b.computation->root || !scheduler_start_spec(c->w->s, c->instr, b.computation, &spec))
        return !b.computation->root;
    spec.fallback = true;
    ((int *)spec.overwrites)[0] = 0;
    scheduler_add_launch(c->w->s, steps, c->instr, spec, (Buffers){&c->buffers.at[c->instr->arity], 1, 1});
    return true;
}

static Instr *build_relu(const Builder *b, const Instr *call, Instr *result)
{
    (void)call;
    return build_activation(b, ACTIVATION_RELU, result);
}

/* For a library whose relu loses NaN: the call without it, and then a kernel that applies it. */
static bool add_call_and_relu(LibraryStep *c, LibraryCall call, const CallBuffer *uses)
{
    Arena *arena = &c->w->s->program->arena;
    call.arguments = arena_copy(arena, call.arguments, call_forms[call.op]->size);
    call_epilogue(&call)->activation = ACTIVATION_NONE;
    Steps steps = library_alternative(c, arena_copy(arena, &call, sizeof call), uses);
    bool ok = add_finish(c, build_relu, &steps);
    PUSH(arena, c->choice.bodies, steps);
    return ok;
}

static void free_scratch(const LibraryStep *c)
{
    FOR_EACH (place, c->scratch)
        walk_free_scratch(c->w, *place);
}

static void start_choice(LibraryStep *c, Steps fallback)
{
    c->choice.kind = STEP_CHOICE;
    c->choice.name = fallback.at->name;
    c->choice.source = fallback.at->source;
    c->choice.work = fallback.at->work;
    PUSH(&c->w->s->program->arena, c->choice.bodies, fallback);
}

static void finish_choice(LibraryStep *c, Alternatives kernels)
{
    Arena *arena = &c->w->s->program->arena;
    for (int i = 1; i < kernels.len; i++)
        PUSH(arena, c->choice.bodies, kernels.at[i]);
    PUSH(arena, *c->w->steps, c->choice);
    free_scratch(c);
}

/* NULL if no library could take it. */
static LibraryCall *lower_call(Scheduler *s, const Instr *instr, CallBuffer **uses)
{
    const CallForm *form = call_forms[instr->op];
    LibraryCall *call = NEW(&s->program->arena, LibraryCall);
    *call = (LibraryCall){instr->op, arena_alloc(&s->program->arena, form->size)};
    *uses = NEW_ARRAY(&s->arena, CallBuffer, form->buffers);
    return library_kinds[instr->op]->lower(&s->arena, instr, call->arguments, *uses) ? call : NULL;
}

/* Of its operands, and then of its results, which this places. Empty if the results are. */
static Buffers place_buffers(Walk *w, const Instr *instr)
{
    Buffers buffers = {0};
    for (int i = 0; i < instr->arity; i++)
        PUSH(&w->s->arena, buffers, walk_leaves(w, instr->operands[i])[0]->place->buffer);
    bool empty = true;
    for (int leaf = 0; leaf < instr->shape->leaves; leaf++) {
        Value *result = walk_leaves(w, instr)[leaf];
        walk_place(w, result);
        PUSH(&w->s->arena, buffers, result->place->buffer);
        empty &= !result->bytes;
    }
    return empty ? (Buffers){0} : buffers;
}

/* The kernels that compute a call's meaning. */
typedef struct {
    KernelSpec spec, reduction; /* the second has no body if there is none */
    Buffers buffers;            /* of the first */
} Fallback;

static bool start_fallback(LibraryStep *c, Fallback *f)
{
    Scheduler *s = c->w->s;
    Computation *meaning = library_computation(s->module, c->instr),
                *reduction = library_split_reduction(meaning);
    for (int i = 0; i < c->buffers.len; i++)
        PUSH(&s->arena, f->buffers,
             reduction && i == c->buffers.len - 1 ? library_scratch(c, shape_bytes(reduction->first->shape))
                                                  : c->buffers.at[i]);
    if (!scheduler_start_spec(s, c->instr, meaning, &f->spec) ||
        (reduction && !scheduler_start_spec(s, c->instr, reduction, &f->reduction)))
        return false;
    f->spec.rounds_to_bf16 = f->spec.approximates = shape_leaf(c->instr->shape, 0)->type == TYPE_BF16;
    return true;
}

static void add_reduction(const LibraryStep *c, const Fallback *f, Steps *steps)
{
    Buffer buffers[] = {f->buffers.at[f->buffers.len - 1], c->buffers.at[c->buffers.len - 1]};
    if (f->reduction.body)
        scheduler_add_launch(c->w->s, steps, c->instr, f->reduction, (Buffers){buffers, 2, 2});
}

/* The ways to compute the call without a library; none after an error. */
static Alternatives generate_call(LibraryStep *c, const LibraryCall *call)
{
    Scheduler *s = c->w->s;
    Alternatives kernels = {NEW(&s->arena, Steps), 1, 1};
    if (!library_kinds[c->instr->op]->expand) {
        library_add_own_fallback(c, kernels.at, call);
        return kernels;
    }
    if (call && call->op == OP_CONV && conv_is_depthwise_gradient(call->arguments))
        return library_add_filter_gradient(c, call->arguments, kernels.at) ? kernels : (Alternatives){0};
    Fallback meaning = {0};
    if (!start_fallback(c, &meaning))
        return (Alternatives){0};
    if (call)
        kernels = scheduler_tunings(s, c->instr, meaning.spec, meaning.buffers, true);
    else
        scheduler_add_launch(s, kernels.at, c->instr, meaning.spec, meaning.buffers);
    meaning.reduction.fallback = call;
    FOR_EACH (steps, kernels)
        add_reduction(c, &meaning, steps);
    return kernels;
}

bool schedule_library_call(Walk *w, Instr *instr)
{
    Scheduler *s = w->s;
    LibraryStep c = {.w = w, .instr = instr, .buffers = place_buffers(w, instr)};
    if (!c.buffers.len)
        return true;
    CallBuffer *uses;
    const LibraryCall *call = lower_call(s, instr, &uses);
    Alternatives kernels = generate_call(&c, call);
    if (!kernels.len)
        return false;
    if (!call) {
        FOR_EACH (step, kernels.at[0])
            PUSH(&s->program->arena, *w->steps, *step);
        free_scratch(&c);
        return true;
    }
    start_choice(&c, kernels.at[0]);
    Steps library = library_alternative(&c, call, uses);
    bool ok = add_finish(&c, library_kinds[instr->op]->finish, &library);
    PUSH(&s->program->arena, c.choice.bodies, library);
    for (int i = 0; i < c.buffers.len; i++) /* the fallback has them all, even if the library does not */
        use_buffer(&c, i);
    ok = ok && (!call_must_keep_nan(s->program, call) || add_call_and_relu(&c, *call, uses));
    finish_choice(&c, kernels);
    return ok;
}

/* The body without its call, whose result becomes one more parameter and is no longer an output. */
static Computation *without_call(Module *module, const Instr *fusion, bool is_output)
{
    Builder b = builder_for_operands(module, fusion, "epilogue");
    Computation *body = instr_callee(fusion, 0);
    Instr *result = computation_add_parameter(b.computation, library_find_call(body)->shape);
    Instr *root = b.computation->root = build_inline(&b, body, b.computation->parameters.at),
          *call = library_find_call(b.computation);
    if (is_output) {
        b.computation->root = build_op(&b, OP_TUPLE, root->operands, root->arity - 1);
        instr_remove(root);
    }
    instr_redirect(call, result);
    instr_remove(call);
    return b.computation;
}

/* A leaf of the epilogue's result in which the product can wait for it, or -1. */
static int leaf_for_product(const KernelSpec *rest)
{
    const Instr *product = rest->body->parameters.at[rest->body->parameters.len - 1];
    const Shape *results = rest->body->root->shape;
    for (int leaf = 0; leaf < results->leaves && kernel_reads_in_step(rest, product); leaf++)
        if (shape_leaf(results, leaf)->count == product->shape->count &&
            shape_bytes(shape_leaf(results, leaf)) == shape_bytes(product->shape))
            return leaf;
    return -1;
}

static bool schedule_with_epilogue(Walk *w, Instr *fusion)
{
    Scheduler *s = w->s;
    Computation *body = instr_callee(fusion, 0);
    Instr *instr = library_find_call(body);
    bool is_output = body->root->op == OP_TUPLE && body->root->operands[body->root->arity - 1] == instr;
    LibraryStep whole = {.w = w, .instr = fusion, .buffers = place_buffers(w, fusion)};
    KernelSpec fused, rest;
    if (!scheduler_start_spec(s, fusion, library_expand_calls(body), &fused) ||
        !scheduler_start_spec(s, fusion, without_call(s->module, fusion, is_output), &rest))
        return false;
    fused.rounds_to_bf16 = instr_type(instr) == TYPE_BF16;
    CallBuffer *uses;
    const LibraryCall *call = lower_call(s, instr, &uses);
    if (!call) {
        scheduler_add_launch(s, w->steps, fusion, fused, whole.buffers);
        return true;
    }
    Alternatives kernels = scheduler_tunings(s, fusion, fused, whole.buffers, true);
    start_choice(&whole, kernels.at[0]);
    for (int i = 0; i < whole.buffers.len; i++)
        use_buffer(&whole, i);
    int leaf = is_output ? -1 : leaf_for_product(&rest), shared = leaf < 0 ? -1 : fusion->arity + leaf;
    Buffer product = is_output   ? whole.buffers.at[whole.buffers.len - 1]
                     : leaf >= 0 ? whole.buffers.at[shared]
                                 : library_scratch(&whole, shape_bytes(instr->shape));
    if (leaf >= 0)
        ((int *)rest.overwrites)[leaf] = fusion->arity;

    LibraryStep c = {w, instr, .choice = whole.choice,
                     .scratch = {whole.scratch.at, whole.scratch.len, whole.scratch.len}};
    for (int i = 0; i < instr->arity; i++)
        PUSH(&s->arena, c.buffers, whole.buffers.at[attr_int(instr->operands[i], A_NUMBER)]);
    PUSH(&s->arena, c.buffers, product);
    Steps steps = library_alternative(&c, call, uses);
    Buffers buffers = {0};
    for (int i = 0; i <= whole.buffers.len - is_output; i++)
        if (leaf < 0 || i != shared + 1)
            PUSH(&s->arena, buffers,
                 i == fusion->arity ? product : whole.buffers.at[i - (i > fusion->arity)]);
    scheduler_add_launch(s, &steps, fusion, rest, buffers);
    s->program->kernels.at[steps.at[steps.len - 1].kernel].is_candidate = true;
    PUSH(&s->program->arena, c.choice.bodies, steps);
    finish_choice(&c, kernels);
    return true;
}

static bool schedule_batch(Walk *w, Instr *fusion, const Instr *calls)
{
    Scheduler *s = w->s;
    Buffers own = place_buffers(w, fusion), buffers = {0};
    for (int copy = 0; copy < calls->arity; copy++) {
        for (int i = 0; i < calls->operands[copy]->arity; i++)
            PUSH(&s->arena, buffers, own.at[attr_int(calls->operands[copy]->operands[i], A_NUMBER)]);
        PUSH(&s->arena, buffers, own.at[fusion->arity + copy]);
    }
    KernelSpec spec;
    if (!scheduler_start_spec(s, fusion, library_computation(s->module, calls->operands[0]), &spec))
        return false;
    spec.rounds_to_bf16 = spec.approximates = instr_type(calls->operands[0]) == TYPE_BF16;
    spec.more_copies = calls->arity - 1;
    walk_add_tuned(w, fusion, spec, buffers);
    return true;
}

bool schedule_fused_calls(Walk *w, Instr *fusion)
{
    const Instr *root = instr_callee(fusion, 0)->root;
    bool is_batch = root->op == OP_TUPLE;
    for (int i = 0; is_batch && i < root->arity; i++)
        is_batch = root->operands[i]->op == OP_GEMM && (!i || root->operands[i] != root->operands[0]);
    return is_batch ? schedule_batch(w, fusion, root) : schedule_with_epilogue(w, fusion);
}
