/* The gradient for a depthwise filter, as partial sums [piece, taps..., features] over the output's
 * positions. */
#ifndef CODEGEN_KERNELS_DEPTHWISE_H
#define CODEGEN_KERNELS_DEPTHWISE_H

#include "codegen/kernel.h"
#include "hlo/library/conv.h"

typedef struct {
    ConvCall call;
    int lanes;     /* features of a thread */
    int taps;      /* that it sums, neighbours along the last dimension */
    int run;       /* the positions of one step, likewise; it divides the width */
    int64_t steps; /* of a piece */
    int64_t pieces;
} FilterGradient;

bool conv_is_depthwise_gradient(const ConvCall *call);
FilterGradient filter_gradient_plan(const Hardware *hardware, const ConvCall *call);
/* Its buffers are the input, the output's gradient and the partial sums. */
void emit_filter_gradient(struct Emitter *e, const void *arguments);

#endif
