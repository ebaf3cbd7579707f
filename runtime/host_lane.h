/* What a kernel compiled for the host gets in place of a GPU's registers and instructions. */
#ifndef RUNTIME_HOST_LANE_H
#define RUNTIME_HOST_LANE_H

#include <stdint.h>

typedef struct HostLane HostLane;

struct HostLane {
    int32_t thread, block;
    void *shared;
    void (*barrier)(HostLane *lane);
    /* The value that lane `source` of the same wave passes to its own call. */
    uint32_t (*shuffle)(HostLane *lane, uint32_t value, uint32_t source);
};

/* `arguments` points at each argument, as for a GPU's launch. */
typedef void HostKernel(void **arguments, HostLane *lane);

#endif
