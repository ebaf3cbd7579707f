#include "tools/cli/compile.h"

#include <malloc.h>
#include <stdio.h>

#include "base/checked.h"
#include "base/system.h"
#include "runtime/program/cache.h"
#include "tools/driver/compile.h"

const char *job_cache(Job *job)
{
    return cache_folder(&job->arena, job->options.no_cache ? NULL : "");
}

static void count_steps(const Steps *steps, int *counts)
{
    FOR_EACH (step, *steps) {
        counts[step->kind]++;
        for (int i = 0; step->kind > STEP_CHOICE && i < step->bodies.len; i++)
            count_steps(&step->bodies.at[i], counts);
    }
}

static int64_t memory_limit(const Job *job)
{
    return job->options.memory || !job->device ? job->options.memory
                                               : job->device->ops->free_memory(job->device);
}

/* LLVM and the driver's compiler allocate on all cores, and each change to the address space stops the
 * others. */
static void keep_freed_memory(void)
{
    enum { STEP = 16 << 20, KEPT = 256 << 20 };
    mallopt(M_TOP_PAD, STEP);
    mallopt(M_MMAP_THRESHOLD, STEP);
    mallopt(M_TRIM_THRESHOLD, KEPT);
}

bool compile_program(Job *job)
{
    keep_freed_memory();
    double start = clock_seconds();
    terminal_progress("generating code", 0, 0);
    const Options *asked = &job->options;
    Buf estimates = {0};
    CodegenOptions options = {.emit = asked->emit,
                              .for_host = job->device ? !*job->device->arch : streq(asked->device, "host"),
                              .show_passes = asked->passes,
                              .tune = (int)min64(asked->tune, MAX_TUNE),
                              .deterministic = asked->deterministic,
                              .allowed = asked->allowed,
                              .memory = memory_limit(job),
                              .to_save = !job->device,
                              .cache = job->device ? job_cache(job) : NULL,
                              .estimates = asked->stats && !job->device ? &estimates : NULL};
    job->program = driver_compile("/proc/self/exe", job->rules, job->module, &options, &job->diag);
    fputs(buf_finish(&estimates, &job->arena), stderr);
    if (!job->program)
        return false;
    if (job->options.stats) {
        int counts[STEP_KINDS] = {0};
        count_steps(&job->program->steps, counts);
        fprintf(stderr,
                "launches: %d, library calls: %d, copies: %d, distinct kernels: %d, arena bytes: %lld, "
                "codegen milliseconds: %.1f\n",
                counts[STEP_KERNEL], counts[STEP_CHOICE], counts[STEP_COPY], job->program->kernels.len,
                (long long)job->program->region_sizes.at[REGION_ARENA] +
                    job->program->region_sizes.at[REGION_SMALL],
                (clock_seconds() - start) * 1e3);
        if (program_is_shared(job->program) || counts[STEP_CUSTOM])
            fprintf(stderr, "ranks: %d, collectives: %d, custom calls: %d\n",
                    ranks_count(job->program->ranks), counts[STEP_COLLECTIVE], counts[STEP_CUSTOM]);
    }
    return true;
}
