/* Loading turns a program's steps into tasks: each choice becomes one of its alternatives, addresses are
 * resolved, and each segment that needs no decision from the host becomes one graph. */
#include "runtime/exec/tasks.h"

#include <stdlib.h>

#include "base/checked.h"
#include "base/system.h"

/* Of the regions from `first` to before `end`. The others get their memory from the caller. */
static bool allocate(Executable *x, int first, int end, Diag *diag)
{
    const Program *program = x->program;
    int64_t total = BUFFER_ALIGNMENT;
    for (int i = first; i < end; i++)
        if (!checked_add(total, round_up(program->region_sizes.at[i], BUFFER_ALIGNMENT), &total))
            total = INT64_MAX;
    x->report->device_bytes = x->memory_bytes = total;
    if (!(x->memory = device_allocate(x->device, total, "the program", diag)))
        return false;
    x->regions = NEW_ARRAY(&x->arena, char *, program->region_sizes.len);
    char *next = x->memory;
    for (int i = first; i < end; next += round_up(program->region_sizes.at[i++], BUFFER_ALIGNMENT))
        x->regions[i] = next;
    return true;
}

static bool upload_constants(const Executable *x, Diag *diag)
{
    const Program *program = x->program;
    Device *device = x->device;
    char *constants = x->regions[REGION_CONSTANTS];
    bool ok = !program->constants.len || device->ops->upload(device, constants, program->constants.at,
                                                             (int64_t)program->constants.len, diag);
    FOR_EACH (id, program->ids) {
        uint32_t value = (uint32_t)rank_id(program->ranks, id->op, x->peers->rank);
        ok = ok && device->ops->upload(device, constants + id->offset, &value, sizeof value, diag);
    }
    return ok;
}

static int64_t count_launches(const Task *task)
{
    const Step *step = task->step;
    if (step->kind == STEP_WHILE || step->kind == STEP_CONDITIONAL ||
        (task->algorithm && task->algorithm->waits) ||
        (task->custom && !(task->custom->flags & REWRITE_CALL_RECORDABLE)))
        return MAX_GRAPH_SIZE + 1;
    if (step->kind != STEP_COUNTED_LOOP)
        return 1;
    int64_t each = 0;
    FOR_EACH (inner, task->bodies[0])
        each += inner->launches;
    return min64(min64(each, MAX_GRAPH_SIZE + 1) * min64(step->number, MAX_GRAPH_SIZE + 1),
                 MAX_GRAPH_SIZE + 1);
}

static bool add_tasks(Executable *x, const Steps *steps, bool needed, Tasks *tasks, Diag *diag)
{
    FOR_EACH (step, *steps) {
        int count = step->buffers.len;
        Task task = {.step = step,
                     .addresses = NEW_ARRAY(&x->arena, void *, count + 1),
                     .arguments = NEW_ARRAY(&x->arena, void *, count + 1)};
        for (int i = 0; i < count; i++)
            task.arguments[i] = (void *)&task.addresses[i];
        task.arguments[count] = (void *)&step->number;
        task.bodies = NEW_ARRAY(&x->arena, Tasks, step->bodies.len);
        for (int i = 0; i < step->bodies.len; i++)
            if (!add_tasks(x, &step->bodies.at[i], step->kind != STEP_CHOICE, &task.bodies[i], diag))
                return false;
        if (step->kind == STEP_CUSTOM && !custom_call_prepare(x, &task, diag))
            return false;
        if (step->kind == STEP_CHOICE)
            choices_add(x, &task);
        if (step->kind == STEP_KERNEL)
            x->needed[step->kernel] |= needed;
        if (step->kind == STEP_KERNEL && x->program->kernels.at[step->kernel].map_count)
            task.map_slot = x->map_slots++;
        PUSH(&x->arena, *tasks, task);
    }
    return true;
}

/* Puts each choice's winner in its place. Raises *workspace to what their library calls need. */
static Tasks apply_choices(Executable *x, Tasks tasks, int64_t *workspace)
{
    Tasks applied = {0};
    FOR_EACH (task, tasks) {
        Tasks standing = task->choice ? choice_apply(x, task) : (Tasks){task, 1, 1};
        FOR_EACH (each, standing) {
            for (int body = 0; body < each->step->bodies.len; body++)
                each->bodies[body] = apply_choices(x, each->bodies[body], workspace);
            each->launches = count_launches(each);
            *workspace = max64(*workspace, each->algorithm ? each->algorithm->workspace : 0);
            PUSH(&x->arena, applied, *each);
        }
    }
    return applied;
}

static bool join_groups(Executable *x, Tasks tasks, Diag *diag)
{
    FOR_EACH (task, tasks) {
        if (task->step->kind == STEP_COLLECTIVE && !collective_prepare(x, task, diag))
            return false;
        for (int body = 0; body < task->step->bodies.len; body++)
            if (!join_groups(x, task->bodies[body], diag))
                return false;
    }
    return true;
}

typedef struct {
    Executable *x;
    bool tuning;
    const Str **objects; /* the largest first, since they take longest */
    Diag *diags;         /* of tuning, and then of those */
} Loading;

static void load_object(Executable *x, int object, Diag *diag)
{
    for (int k = 0; k < x->program->kernels.len && !diag->errors; k++) {
        const Kernel *kernel = &x->program->kernels.at[k];
        if (kernel->object != object || !x->needed[k] || x->functions[k])
            continue;
        if (x->codes[object] ||
            (x->codes[object] = x->device->ops->load(x->device, x->program->objects.at[object], diag)))
            x->functions[k] = x->device->ops->find_kernel(x->device, x->codes[object], kernel->name, diag);
    }
}

static void load_or_tune(void *context, int job)
{
    const Loading *loading = context;
    device_enter(loading->x->device);
    if (job)
        load_object(loading->x, (int)(loading->objects[job - 1] - loading->x->program->objects.at),
                    &loading->diags[job]);
    else if (loading->tuning)
        choices_advance(loading->x, false, &loading->diags[job]);
}

static int by_falling_size(const void *a, const void *b)
{
    size_t x = (*(const Str *const *)a)->len, y = (*(const Str *const *)b)->len;
    return (x < y) - (x > y);
}

/* Loads the kernels that are needed so far. With `tuning`, the libraries' algorithms are tried meanwhile. */
static bool load_kernels(Executable *x, bool tuning, Diag *diag)
{
    int jobs = x->program->objects.len + 1, errors = diag->errors;
    Loading loading = {x, tuning, NEW_ARRAY(&x->tuning, const Str *, jobs),
                       NEW_ARRAY(&x->tuning, Diag, jobs)};
    for (int i = 0; i < jobs - 1; i++)
        loading.objects[i] = &x->program->objects.at[i];
    qsort((void *)loading.objects, (size_t)jobs - 1, sizeof *loading.objects, by_falling_size);
    parallel_for(jobs, load_or_tune, &loading);
    for (int i = 0; i < jobs; i++) {
        if (diag->errors == errors)
            diag_absorb(diag, &loading.diags[i]);
        diag_free(&loading.diags[i]);
    }
    return diag->errors == errors;
}

static bool load_and_choose(Executable *x, Diag *diag)
{
    int errors = diag->errors;
    bool ok = load_kernels(x, true, diag);
    while (ok && !choices_advance(x, true, diag))
        ok = diag->errors == errors && load_kernels(x, false, diag);
    if (diag->errors != errors)
        return false;
    int64_t workspace = 0;
    x->tasks = apply_choices(x, x->tasks, &workspace);
    arena_free(&x->tuning);
    arena_free(&x->trials);
    executable_release(x, &x->trial_memory);
    workspace_release(x->device, &x->workspace);
    return workspace_reserve(x->device, &x->workspace, workspace) ||
           diag_error(diag, NOWHERE, "%s has too little memory for the workspace of the library calls",
                      x->device->name);
}

/* Trials use the program's memory, so the constants come after them. */
static bool prepare(Executable *x, bool bound, Diag *diag)
{
    if (!add_tasks(x, &x->program->steps, true, &x->tasks, diag) || !load_and_choose(x, diag) ||
        !upload_constants(x, diag) || (bound && !tasks_bind(x, diag)) || !join_groups(x, x->tasks, diag))
        return false;
    LoadReport *report = x->report;
    report->device_bytes += report->scratch_bytes =
        x->workspace ? x->workspace->bytes * x->device->streams : 0;
    for (int region = 0; region < FIRST_ARGUMENT_REGION; region++)
        report->scratch_bytes += x->program->region_sizes.at[region];
    tasks_await_ranks(x, "the loading of the program");
    if (bound)
        tasks_record(x, x->tasks);
    return peers_resume(x->peers, true);
}

void executable_release(Executable *x, void **memory)
{
    if (*memory)
        x->device->ops->release(x->device, *memory);
    *memory = NULL;
}

typedef struct {
    Executable *x;
    bool bound, ok;
    Diag *diag;
} Load;

static void load_into(void *context)
{
    Load *l = context;
    Executable *x = l->x;
    x->codes = NEW_ARRAY(&x->arena, void *, x->program->objects.len);
    x->functions = NEW_ARRAY(&x->arena, void *, x->program->kernels.len);
    x->needed = NEW_ARRAY(&x->arena, bool, x->program->kernels.len);
    int own = l->bound ? x->program->region_sizes.len : FIRST_ARGUMENT_REGION;
    l->ok = collectives_agree(x, l->diag) && allocate(x, 0, own, l->diag) && prepare(x, l->bound, l->diag);
}

static Executable *load(const Program *program, Device *device, bool bound, LoadReport *report, Diag *diag)
{
    Executable *x = must_realloc(NULL, sizeof *x);
    *x = (Executable){.program = program, .device = device, .report = report, .alone = PEERS_ALONE};
    x->peers = device->peers && program_is_shared(program) ? device->peers : &x->alone;
    *report = (LoadReport){0};
    Load l = {x, bound, false, diag};
    bool finished = memory_attempt(load_into, &l);
    if (!l.ok)
        executable_free(x);
    if (!finished)
        memory_exhausted();
    return l.ok ? x : NULL;
}

Executable *executable_load(const Program *program, Device *device, LoadReport *report, Diag *diag)
{
    return load(program, device, true, report, diag);
}

Executable *executable_load_unbound(const Program *program, Device *device, LoadReport *report, Diag *diag)
{
    return load(program, device, false, report, diag);
}

bool executable_drop_arena(Executable *x, Diag *diag)
{
    executable_release(x, &x->memory);
    return allocate(x, REGION_ARENA + 1, FIRST_ARGUMENT_REGION, diag) && upload_constants(x, diag);
}

static void free_shared_parts(Executable *x)
{
    collectives_close(x);
    for (int i = 0; x->codes && i < x->program->objects.len; i++)
        if (x->codes[i])
            x->device->ops->unload(x->device, x->codes[i]);
    workspace_release(x->device, &x->workspace);
    executable_release(x, &x->trial_memory);
    executable_release(x, &x->memory);
}

void executable_free(Executable *x)
{
    if (!x)
        return;
    tasks_forget_graphs(x);
    if (!x->is_clone)
        free_shared_parts(x);
    executable_release(x, &x->maps);
    arena_free(&x->tuning);
    arena_free(&x->trials);
    arena_free(&x->arena);
    free(x);
}

bool executable_write_argument(Executable *x, int argument, const void *data, Diag *diag)
{
    const Port *port = &x->program->arguments.at[argument];
    return !shape_bytes(port->shape) ||
           x->device->ops->upload(x->device, x->regions[port->region], data, shape_bytes(port->shape), diag);
}

bool executable_repeat_argument(Executable *x, int argument, const void *data, int64_t bytes, Diag *diag)
{
    const Port *port = &x->program->arguments.at[argument];
    char *start = x->regions[port->region];
    int64_t total = shape_bytes(port->shape);
    bool ok = !total || x->device->ops->upload(x->device, start, data, bytes, diag);
    for (int64_t done = bytes; ok && done < total; done *= 2)
        ok = x->device->ops->copy(x->device, start + done, start, min64(done, total - done), diag);
    return ok;
}

bool executable_wait(Executable *x, Diag *diag)
{
    tasks_await_ranks(x, "the run");
    return peers_resume(x->peers, x->device->ops->synchronize(x->device, diag));
}

bool executable_read_result(Executable *x, int result, void *data, Diag *diag)
{
    const Port *port = &x->program->results.at[result];
    return !shape_bytes(port->shape) || x->device->ops->download(x->device, data, x->regions[port->region],
                                                                 shape_bytes(port->shape), diag);
}
