/* The fixpoint engine: runs the phases of a rule set over a module. */
#ifndef ENGINE_ENGINE_H
#define ENGINE_ENGINE_H

#include <stdio.h>

#include "dsl/rules.h"

typedef struct {
    unsigned phases;  /* a bit for each that is to run */
    unsigned allowed; /* relaxations */
    bool executable;  /* for one device: annotations and barriers go, and what cannot run is an error */
    FILE *trace;      /* gets each firing, if set */
} EngineOptions;

typedef struct {
    int64_t *firings; /* by Rule.index; the caller provides it zeroed, or NULL */
    int64_t inlined, merged, folded, fusions;
    double seconds[PHASE_COUNT];
} EngineStats;

bool engine_run(const RuleSet *rules, Module *module, const EngineOptions *options, EngineStats *stats,
                Diag *diag);

#endif
