/* The launches that compute the gradient for a depthwise filter without a library. */
#include "codegen/kernels/depthwise.h"

#include "codegen/emit/emit.h"
#include "codegen/schedule/library.h"
#include "hlo/build.h"

static Instr *start_body(LibraryStep *c, Builder *b, ElemType type, Ints dims)
{
    Module *module = c->w->s->module;
    *b = (Builder){computation_new(module, NULL), NULL, c->instr};
    return computation_add_parameter(b->computation, shape_array(&module->shapes, type, dims));
}

static bool launch_body(LibraryStep *c, Steps *steps, Instr *root, Buffer from, Buffer to)
{
    KernelSpec spec;
    root->parent->root = root;
    if (!scheduler_start_spec(c->w->s, c->instr, root->parent, &spec))
        return false;
    spec.fallback = true;
    scheduler_add_launch(c->w->s, steps, c->instr, spec, (Buffers){(Buffer[]){from, to}, 2, 2});
    return true;
}

bool library_add_filter_gradient(LibraryStep *c, const ConvCall *call, Steps *steps)
{
    Scheduler *s = c->w->s;
    FilterGradient plan = filter_gradient_plan(&s->machine->hardware, call);
    ElemType wide = register_type(call->epilogue.type);
    int64_t count = c->instr->shape->count, features = call->output_features;
    Buffer buffers[] = {c->buffers.at[0], c->buffers.at[1],
                        library_scratch(c, plan.pieces * count * type_size(wide))},
           sums = library_scratch(c, shape_bytes(c->instr->shape));
    Buf key = {0};
    conv_print_key(call, &key);
    OwnKernel kernel = {"depthwise", buf_finish(&key, &s->arena), emit_filter_gradient, &plan, sizeof plan, 2,
                        true};
    Step *first = library_add_kernel(c, steps, kernel, (Buffers){buffers, 3, 3});
    first->work.flops =
        2.0 * (double)count * (double)(call->batch * ints_product((Ints){call->output, call->spatial}));
    s->program->kernels.at[first->kernel].is_candidate = s->tune;

    Builder b;
    Instr *x = start_body(c, &b, wide, INTS(plan.pieces, count));
    x = build_reduce(&b, x, OP_ADD, build_constant(&b, wide, (Scalar){0}), INTS(0));
    if (!launch_body(c, steps, build_convert(&b, x, call->epilogue.type), buffers[2], sums))
        return false;
    x = start_body(c, &b, call->epilogue.type, INTS(count / features, features));
    return launch_body(c, steps, build_transpose(&b, x, INTS(1, 0)), sums, c->buffers.at[2]);
}
