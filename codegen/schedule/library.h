/* What the files that schedule a library call share. */
#ifndef CODEGEN_SCHEDULE_LIBRARY_H
#define CODEGEN_SCHEDULE_LIBRARY_H

#include "codegen/schedule/schedule.h"
#include "hlo/library/conv.h"

typedef struct {
    Walk *w;
    Instr *instr;
    Buffers buffers; /* of its operands, and then of its results */
    Step choice;
    VEC(Place *) scratch;
} LibraryStep;

/* Memory that lasts until the call is over. */
Buffer library_scratch(LibraryStep *c, int64_t bytes);
Step *library_add_kernel(LibraryStep *c, Steps *steps, OwnKernel kernel, Buffers buffers);

/* linalg.c: for a kind that has no meaning in plain HLO. */
void library_add_own_fallback(LibraryStep *c, Steps *steps, bool is_fallback);
/* depthwise.c: for a call of which conv_is_depthwise_gradient holds. */
bool library_add_filter_gradient(LibraryStep *c, const ConvCall *call, Steps *steps);

#endif
