/* Rewriting and compiling, with their statistics. */
#include "cli/job.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

#include "base/system.h"
#include "engine/engine.h"
#include "hlo/array.h"
#include "hlo/text.h"

#define CODEGEN_FILE "rewrite-codegen.so"

static int count_instrs(Job *job)
{
    ComputationVec computations = module_computations(job->module, &job->arena);
    int count = 0;
    FOR_EACH (computation, computations)
        count += computation_size(*computation);
    return count;
}

static void print_stats(Job *job, const EngineStats *stats, int before, double parse_seconds)
{
    FOR_EACH (rule, job->rules->rules)
        if (stats->firings[(*rule)->index])
            fprintf(stderr, "%-36s %8lld\n", (*rule)->name, (long long)stats->firings[(*rule)->index]);
    fprintf(stderr, "calls inlined: %lld, duplicates merged: %lld, constants folded: %lld, fusions: %lld\n",
            (long long)stats->inlined, (long long)stats->merged, (long long)stats->folded,
            (long long)stats->fusions);
    fprintf(stderr, "instructions: %d before, %d after\nmilliseconds: parse %.1f", before, count_instrs(job),
            parse_seconds * 1e3);
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        fprintf(stderr, ", %s %.1f", phase_names[phase], stats->seconds[phase] * 1e3);
    fputc('\n', stderr);
}

static bool fill_elided_constants(Job *job)
{
    ComputationVec computations = module_computations(job->module, &job->arena);
    FOR_EACH (computation, computations) {
        FOR_INSTRS (instr, *computation) {
            Array values;
            if (instr->op != OP_CONSTANT || instr->literal)
                continue;
            if (!array_new(instr->shape, &values, &job->diag))
                return false;
            array_fill_random(instr->shape, values.data, ~(uint64_t)instr->id);
            instr->literal = arena_copy(&job->module->arena, values.data, (size_t)shape_bytes(instr->shape));
            array_free(&values);
        }
    }
    return true;
}

bool job_rewrite(Job *job)
{
    const Options *options = &job->options;
    double start = clock_seconds();
    if (!(job->module = module_load(options->model, &job->diag)) ||
        (options->random_constants && !fill_elided_constants(job)))
        return false;
    double parse_seconds = clock_seconds() - start;
    EngineOptions engine = {options->phases, options->allowed, options->command != COMMAND_REWRITE,
                            options->trace ? stderr : NULL};
    if (options->command == COMMAND_COMPILE || job->device) /* there is no code without these */
        engine.phases |= 1u << PHASE_EXPAND | 1u << PHASE_LOWER | 1u << PHASE_FUSE;
    EngineStats stats = {.firings = NEW_ARRAY(&job->arena, int64_t, job->rules->rules.len)};
    int before = options->stats ? count_instrs(job) : 0;
    if (!engine_run(job->rules, job->module, &engine, &stats, &job->diag))
        return false;
    if (options->stats)
        print_stats(job, &stats, before, parse_seconds);
    return true;
}

/* It is beside the program in a build folder, and under lib/ in an installation that may have been moved. */
static CodegenEntry *load_codegen(Job *job)
{
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0)
        *strrchr(folder, '/') = '\0';
    const char *places[] = {arena_printf(&job->arena, "%s/" CODEGEN_FILE, folder),
                            arena_printf(&job->arena, "%s/../lib/rewrite/" CODEGEN_FILE, folder),
                            PKGLIBDIR "/" CODEGEN_FILE};
    int i = 0;
    while (i + 1 < COUNT_OF(places) && access(places[i], F_OK) != 0)
        i++;
    void *library = library_open((const char *const[]){places[i], NULL});
    CodegenEntry *entry = NULL;
    if (!library || library_bind(library, "", &(LibrarySymbol){CODEGEN_ENTRY_NAME, 0}, 1, (void *)&entry))
        diag_report(&job->diag, NOWHERE, "cannot load the code generator: %s", dlerror());
    return entry;
}

static void count_steps(const Steps *steps, int *counts)
{
    FOR_EACH (step, *steps) {
        counts[step->kind]++;
        for (int i = 0; step->kind > STEP_CONV && i < step->bodies.len; i++)
            count_steps(&step->bodies.at[i], counts);
    }
}

bool job_compile(Job *job)
{
    double start = clock_seconds();
    CodegenEntry *codegen = load_codegen(job);
    CodegenOptions options = {job->options.emit, job->device && !*job->device->arch};
    if (!codegen || !(job->program = codegen(job->rules, job->module, &options, &job->diag)))
        return false;
    if (job->options.stats) {
        int counts[STEP_CONDITIONAL + 1] = {0};
        count_steps(&job->program->steps, counts);
        fprintf(stderr,
                "launches: %d, library calls: %d, copies: %d, distinct kernels: %d, arena bytes: %lld, "
                "codegen milliseconds: %.1f\n",
                counts[STEP_KERNEL], counts[STEP_GEMM] + counts[STEP_CONV], counts[STEP_COPY],
                job->program->kernels.len, (long long)job->program->region_sizes.at[REGION_ARENA],
                (clock_seconds() - start) * 1e3);
    }
    return true;
}
