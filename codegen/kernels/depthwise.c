/* A thread keeps the sums of a few neighbouring taps, and walks its piece of the positions in runs. The taps
 * of a run meet mostly the same inputs, which are loaded once. */
#include "codegen/kernels/depthwise.h"

#include "codegen/emit/emit.h"

enum { MAX_TAPS = 8, MAX_RUN = 8, MAX_FEATURES = 4 };
enum { PIECE, LINE, PART, VECTOR }; /* a thread's coordinates; PART is of a line of the window */

bool conv_is_depthwise_gradient(const ConvCall *call)
{
    const Epilogue *epilogue = &call->epilogue;
    return call->kind == CONV_BACKWARD_FILTER && call->groups > 1 && call->groups == call->input_features &&
           call->spatial && call->batch && ints_product((Ints){call->input, call->spatial}) &&
           ints_product((Ints){call->output, call->spatial}) && type_is(epilogue->type, KIND_FLOAT) &&
           epilogue->alpha.re == 1 && !epilogue->has_bias && epilogue->beta == 0 &&
           epilogue->activation == ACTIVATION_NONE;
}

static int64_t count_lines(const ConvCall *call)
{
    return ints_product((Ints){call->window, call->spatial - 1});
}

static int64_t count_parts(const ConvCall *call)
{
    return ceil_div(call->window[call->spatial - 1], MAX_TAPS);
}

static int64_t count_steps(const FilterGradient *g)
{
    return g->call.batch * ints_product((Ints){g->call.output, g->call.spatial}) / g->run;
}

FilterGradient filter_gradient_plan(const Hardware *hardware, const ConvCall *call)
{
    enum { FEW_TAPS = 4, RESIDENT_THREADS = 512, MIN_STEPS = 4 };
    int last = call->spatial - 1;
    FilterGradient g = {
        *call, plan_lanes(gcd64(call->output_features, MAX_FEATURES), type_size(call->epilogue.type)),
        (int)ceil_div(call->window[last], count_parts(call)), .run = MAX_RUN};
    while (call->output[last] % g.run)
        g.run--;
    int64_t threads = (int64_t)hardware->processors * RESIDENT_THREADS * (g.taps <= FEW_TAPS ? 2 : 1),
            in_piece = count_lines(call) * count_parts(call) * (call->output_features / g.lanes);
    g.steps = max64(ceil_div(count_steps(&g), max64(threads / in_piece, 1)), MIN_STEPS);
    g.pieces = ceil_div(count_steps(&g), g.steps);
    return g;
}

typedef struct {
    Emitter *e;
    const FilterGradient *plan;
    const Index *line, *first_tap, *feature;
    Var sums[MAX_TAPS];
} Summer;

static const Index *under_tap(const Summer *s, int d, const Index *position, const Index *tap,
                              LLVMValueRef *inside)
{
    const ConvCall *call = &s->plan->call;
    WindowDim w = {.stride = call->stride[d],
                   .low = call->padding[d],
                   .dilation = call->dilation[d],
                   .base_dilation = 1};
    return emit_window_source(s->e, w, call->input[d], position, tap, inside);
}

/* `row` counts the lines of the input along its last dimension. Padding is 0. */
static Val load_input(const Summer *s, const Index *row, const Index *position, int tap)
{
    Emitter *e = s->e;
    IndexPool *pool = &e->pool;
    const ConvCall *call = &s->plan->call;
    int last = call->spatial - 1;
    LLVMValueRef inside = ir_bool(e, true);
    const Index *column = under_tap(s, last, position, index_affine(pool, 1, s->first_tap, tap), &inside);
    const Index *at = index_add(pool, index_div(pool, s->feature, call->output_features / call->groups),
                                call->groups, index_add(pool, column, call->input[last], row));
    Val *value = emitter_recall(e, s, at);
    if (!value) {
        value = NEW(e->arena, Val);
        *value = emit_load(e, e->buffers[0], call->epilogue.type, at);
        emitter_remember(e, s, at, value);
    }
    return emit_select(e, inside, *value, emit_constant(e, call->epilogue.type, (Scalar){0}));
}

static void add_run(const Summer *s, const Index *step)
{
    Emitter *e = s->e;
    IndexPool *pool = &e->pool;
    const FilterGradient *g = s->plan;
    const ConvCall *call = &g->call;
    int last = call->spatial - 1;
    Ints output = {call->output, call->spatial};
    const Index *first = index_affine(pool, g->run, step, 0),
                *row = index_div(pool, first, ints_product(output)),
                *in_image = index_mod(pool, first, ints_product(output));
    LLVMValueRef inside = ir_bool(e, true);
    for (int d = 0; d < last; d++)
        row = index_add(pool,
                        under_tap(s, d, index_coordinate(pool, in_image, output, d),
                                  index_coordinate(pool, s->line, (Ints){call->window, last}, d), &inside),
                        call->input[d], row);
    Block block = if_begin(e, inside);
    const Index *start = index_affine(pool, g->run, index_mod(pool, step, call->output[last] / g->run), 0);
    for (int i = 0; i < g->run; i++) {
        Val gradient =
            emit_load(e, e->buffers[1], call->epilogue.type,
                      index_add(pool, s->feature, call->output_features, index_affine(pool, 1, first, i)));
        for (int tap = 0; tap < g->taps; tap++)
            var_set(e, s->sums[tap],
                    emit_multiply_add(e, register_type(call->epilogue.type),
                                      load_input(s, row, index_affine(pool, 1, start, i), tap), gradient,
                                      var_get(e, s->sums[tap])));
    }
    if_end(e, block);
}

/* The last part of a line may reach past the window. */
static void store_sums(const Summer *s, const Index *piece)
{
    Emitter *e = s->e;
    IndexPool *pool = &e->pool;
    const ConvCall *call = &s->plan->call;
    int64_t width = call->window[call->spatial - 1];
    const Index *line = index_add(pool, s->line, count_lines(call), piece);
    for (int i = 0; i < s->plan->taps; i++) {
        const Index *tap = index_affine(pool, 1, s->first_tap, i);
        Block exists = if_begin(e, index_within(e, tap, 0, width - 1));
        emit_store(e, e->buffers[2], register_type(call->epilogue.type),
                   index_add(pool, s->feature, call->output_features, index_add(pool, tap, width, line)),
                   var_get(e, s->sums[i]));
        if_end(e, exists);
    }
}

void emit_filter_gradient(Emitter *e, const void *arguments)
{
    const FilterGradient *g = arguments;
    IndexPool *pool = &e->pool;
    Ints dims =
        INTS(g->pieces, count_lines(&g->call), count_parts(&g->call), g->call.output_features / g->lanes);
    emitter_set_lanes(e, g->lanes);
    for (Threads threads = {.count = ints_product(dims)}; threads_next(e, &threads);) {
        const Index *piece = index_coordinate(pool, threads.index, dims, PIECE);
        Summer s = {e, g, index_coordinate(pool, threads.index, dims, LINE),
                    index_affine(pool, g->taps, index_coordinate(pool, threads.index, dims, PART), 0),
                    .feature = index_with_lanes(e, index_coordinate(pool, threads.index, dims, VECTOR))};
        for (int tap = 0; tap < g->taps; tap++)
            s.sums[tap] =
                var_new(e, emit_constant(e, register_type(g->call.epilogue.type), (Scalar){0}), true);
        for (Loop loop = loop_over(g->steps, 1); loop_next(e, &loop);) {
            const Index *step = index_add(pool, loop.index, g->steps, piece);
            Block exists = if_begin(e, index_within(e, step, 0, count_steps(g) - 1));
            add_run(&s, index_of_value(e, index_value(e, step), count_steps(g)));
            if_end(e, exists);
        }
        store_sums(&s, piece);
    }
}
