/* Loading turns a program's steps into tasks: addresses are resolved, each library call becomes its
 * plan or its fallback, and each stretch that needs no decision from the host becomes one graph. */
#include "runtime/executable.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/system.h"

enum { LARGEST_GRAPH = 10000 }; /* launches */

typedef struct Task Task;
typedef VEC(Task) Tasks;

struct Task {
    const Step *step;
    void **addresses; /* of the step's buffers */
    void **arguments; /* of a kernel: pointers to those, and to the step's number */
    void *plan;
    Tasks *bodies;
    int64_t launches; /* in one run of it; past LARGEST_GRAPH if the host must take part */
    void *graph;      /* of this task and the next `span` - 1 */
    int span;
};

struct Executable {
    Arena arena;
    const Program *program;
    Device *device;
    LoadReport *report;
    void *memory;
    char **regions;
    void **codes;     /* by object; NULL for one that no task needs */
    void **functions; /* by kernel */
    bool *needed;     /* by kernel */
    Map plans;        /* by the bytes of a call */
    VEC(void *) graphs;
    Tasks tasks;
};

static bool allocate(Executable *x, Diag *diag)
{
    const Program *program = x->program;
    const DeviceOps *ops = x->device->ops;
    int64_t total = BUFFER_ALIGNMENT;
    FOR_EACH (size, program->region_sizes)
        if (!checked_add(total, round_up(*size, BUFFER_ALIGNMENT), &total))
            total = INT64_MAX;
    x->report->device_bytes = total;
    if (!(x->memory = ops->allocate(x->device, total)))
        return diag_error(
            diag, NOWHERE,
            "the program needs %lld bytes (%.2f GiB) of memory on %s, which has %.2f GiB available",
            (long long)total, (double)total / 0x1p30, x->device->name,
            (double)ops->free_memory(x->device) / 0x1p30);
    x->regions = NEW_ARRAY(&x->arena, char *, program->region_sizes.len);
    char *next = x->memory;
    for (int i = 0; i < program->region_sizes.len;
         next += round_up(program->region_sizes.at[i++], BUFFER_ALIGNMENT))
        x->regions[i] = next;
    return !program->constants.len ||
           ops->upload(x->device, x->regions[REGION_CONSTANTS], program->constants.at,
                       (int64_t)program->constants.len, diag);
}

static void *plan_call(Executable *x, const Task *task)
{
    const Step *step = task->step;
    if (!x->device->ops->plan_call)
        return NULL;
    Str key = step->kind == STEP_GEMM ? KEY_OF(*step->gemm) : KEY_OF(*step->conv);
    void **slot = map_slot(&x->arena, &x->plans, key);
    if (!*slot) {
        void *plan = x->device->ops->plan_call(x->device, x->program, step, task->addresses);
        *slot = plan ? plan : x; /* remembers a refusal too */
    }
    return *slot == x ? NULL : *slot;
}

static int64_t count_launches(const Task *task)
{
    const Step *step = task->step;
    if (step->kind == STEP_WHILE || step->kind == STEP_CONDITIONAL)
        return LARGEST_GRAPH + 1;
    if (step->kind != STEP_REPEAT)
        return 1;
    int64_t each = 0;
    FOR_EACH (inner, task->bodies[0])
        each += inner->launches;
    return min64(min64(each, LARGEST_GRAPH + 1) * min64(step->number, LARGEST_GRAPH + 1), LARGEST_GRAPH + 1);
}

static void add_tasks(Executable *x, const Steps *steps, Tasks *tasks)
{
    FOR_EACH (step, *steps) {
        int count = step->buffers.len;
        Task task = {.step = step,
                     .addresses = NEW_ARRAY(&x->arena, void *, count),
                     .arguments = NEW_ARRAY(&x->arena, void *, count + 1)};
        for (int i = 0; i < count; i++) {
            task.addresses[i] = x->regions[step->buffers.at[i].region] + step->buffers.at[i].offset;
            task.arguments[i] = (void *)&task.addresses[i];
        }
        task.arguments[count] = (void *)&step->number;
        if (step->kind == STEP_GEMM || step->kind == STEP_CONV) {
            task.plan = plan_call(x, &task);
            ++*(task.plan ? &x->report->library_calls : &x->report->fallbacks);
            if (!task.plan) {
                add_tasks(x, &step->bodies.at[0], tasks);
                continue;
            }
        } else {
            task.bodies = NEW_ARRAY(&x->arena, Tasks, step->bodies.len);
            for (int i = 0; i < step->bodies.len; i++)
                add_tasks(x, &step->bodies.at[i], &task.bodies[i]);
        }
        if (step->kind == STEP_KERNEL)
            x->needed[step->kernel] = true;
        task.launches = count_launches(&task);
        PUSH(&x->arena, *tasks, task);
    }
}

typedef struct {
    Executable *x;
    Diag *diags; /* by object */
} Loading;

static void load_object(void *context, int object)
{
    const Loading *loading = context;
    Executable *x = loading->x;
    Diag *diag = &loading->diags[object];
    for (int k = 0; k < x->program->kernels.len && !diag->errors; k++) {
        const Kernel *kernel = &x->program->kernels.at[k];
        if (kernel->object != object || !x->needed[k])
            continue;
        if (x->codes[object] ||
            (x->codes[object] = x->device->ops->load(x->device, x->program->objects.at[object], diag)))
            x->functions[k] = x->device->ops->find_kernel(x->device, x->codes[object], kernel->name, diag);
    }
}

static bool load_kernels(Executable *x, Diag *diag)
{
    int objects = x->program->objects.len, errors = diag->errors;
    Loading loading = {x, NEW_ARRAY(&x->arena, Diag, objects)};
    parallel_for(objects, load_object, &loading);
    for (int i = 0; i < objects; i++) {
        if (diag->errors == errors)
            diag_absorb(diag, &loading.diags[i]);
        diag_free(&loading.diags[i]);
    }
    return diag->errors == errors;
}

static bool run_tasks(Executable *x, const Task *first, int count, Diag *diag);

static bool run_body(Executable *x, const Task *task, int body, Diag *diag)
{
    return run_tasks(x, task->bodies[body].at, task->bodies[body].len, diag);
}

static bool run_while(Executable *x, const Task *task, Diag *diag)
{
    for (uint8_t again;;) {
        if (!run_body(x, task, 0, diag) ||
            !x->device->ops->download(x->device, &again, task->addresses[0], 1, diag))
            return false;
        if (!again)
            return true;
        if (!run_body(x, task, 1, diag))
            return false;
    }
}

static bool run_conditional(Executable *x, const Task *task, Diag *diag)
{
    int32_t branch = 0, last = task->step->bodies.len - 1;
    bool predicate = task->step->number == 1;
    if (!x->device->ops->download(x->device, &branch, task->addresses[0],
                                  predicate ? 1 : (int64_t)sizeof branch, diag))
        return false;
    return run_body(x, task, predicate ? !branch : branch < 0 || branch > last ? last : branch, diag);
}

static bool run_task(Executable *x, const Task *task, Diag *diag)
{
    const Step *step = task->step;
    Device *device = x->device;
    switch (step->kind) {
    case STEP_KERNEL:
        return device->ops->launch(device, x->program, &x->program->kernels.at[step->kernel],
                                   x->functions[step->kernel], task->arguments, diag);
    case STEP_COPY:
        return device->ops->copy(device, task->addresses[0], task->addresses[1], step->number, diag);
    case STEP_REPEAT:
        for (int64_t i = 0; i < step->number && task->bodies[0].len; i++)
            if (!run_body(x, task, 0, diag))
                return false;
        return true;
    case STEP_WHILE: return run_while(x, task, diag);
    case STEP_CONDITIONAL: return run_conditional(x, task, diag);
    default: return device->ops->call(device, step, task->plan, task->addresses, diag);
    }
}

static bool run_tasks(Executable *x, const Task *first, int count, Diag *diag)
{
    for (int i = 0; i < count; i += first[i].graph ? first[i].span : 1)
        if (!(first[i].graph ? x->device->ops->launch_graph(x->device, first[i].graph, diag)
                             : run_task(x, &first[i], diag)))
            return false;
    return true;
}

static bool record_graphs(Executable *x, Tasks tasks, Diag *diag)
{
    const DeviceOps *ops = x->device->ops;
    for (int i = 0; i < tasks.len;) {
        Task *task = &tasks.at[i];
        int span = 0;
        int64_t launches = 0;
        while (i + span < tasks.len && launches + task[span].launches <= LARGEST_GRAPH)
            launches += task[span++].launches;
        for (int body = 0; !span && body < task->step->bodies.len; body++)
            if (!record_graphs(x, task->bodies[body], diag))
                return false;
        if (launches > 1) {
            if (!ops->begin_graph(x->device, diag))
                return false;
            bool ok = run_tasks(x, task, span, diag);
            if ((task->graph = ops->end_graph(x->device, diag)))
                PUSH(&x->arena, x->graphs, task->graph);
            if (!ok || !task->graph)
                return false;
            task->span = span;
        }
        i += span ? span : 1;
    }
    return true;
}

Executable *executable_load(const Program *program, Device *device, LoadReport *report, Diag *diag)
{
    Executable *x = must_realloc(NULL, sizeof *x);
    *x = (Executable){.program = program, .device = device, .report = report};
    *report = (LoadReport){0};
    x->codes = NEW_ARRAY(&x->arena, void *, program->objects.len);
    x->functions = NEW_ARRAY(&x->arena, void *, program->kernels.len);
    x->needed = NEW_ARRAY(&x->arena, bool, program->kernels.len);
    if (allocate(x, diag)) {
        add_tasks(x, &program->steps, &x->tasks);
        if (load_kernels(x, diag) && (!device->ops->begin_graph || record_graphs(x, x->tasks, diag)))
            return x;
    }
    executable_free(x);
    return NULL;
}

void executable_free(Executable *x)
{
    if (!x)
        return;
    const DeviceOps *ops = x->device->ops;
    FOR_EACH (graph, x->graphs)
        ops->free_graph(x->device, *graph);
    for (int i = 0; i < x->program->objects.len; i++)
        if (x->codes[i])
            ops->unload(x->device, x->codes[i]);
    if (x->memory)
        ops->release(x->device, x->memory);
    arena_free(&x->arena);
    free(x);
}

bool executable_write_argument(Executable *x, int argument, const void *data, Diag *diag)
{
    const Port *port = &x->program->arguments.at[argument];
    return !shape_bytes(port->shape) ||
           x->device->ops->upload(x->device, x->regions[port->region], data, shape_bytes(port->shape), diag);
}

bool executable_run(Executable *x, Diag *diag)
{
    return run_tasks(x, x->tasks.at, x->tasks.len, diag);
}

bool executable_wait(Executable *x, Diag *diag)
{
    return x->device->ops->synchronize(x->device, diag);
}

bool executable_read_result(Executable *x, int result, void *data, Diag *diag)
{
    const Port *port = &x->program->results.at[result];
    return !shape_bytes(port->shape) || x->device->ops->download(x->device, data, x->regions[port->region],
                                                                 shape_bytes(port->shape), diag);
}
