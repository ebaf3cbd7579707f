/* AMD's tables: HIP and hipBLASLt, as of ROCm 6 and 7. They come from the headers, and have not run on an AMD
 * GPU. */
#include <stdio.h>

#include "runtime/gpu.h"

enum { PROPERTIES_BYTES = 1472, ARCH_NAME_OFFSET = 1160, ERROR_NOT_FOUND = 500 };

typedef struct {
    int (*properties)(void *, int);
    int (*set_device)(int);
    const char *(*describe)(int);
} Own;

static bool bind_own(const Gpu *gpu, Own *own)
{
    /* Without its suffix, the first is ROCm 5's, whose structure is laid out differently. */
    static const LibrarySymbol symbols[] = {{"hipGetDevicePropertiesR0600", offsetof(Own, properties)},
                                            {"hipSetDevice", offsetof(Own, set_device)},
                                            {"hipGetErrorString", offsetof(Own, describe)}};
    return !library_bind(gpu->library, "", symbols, COUNT_OF(symbols), own);
}

static int start(Gpu *gpu)
{
    Own own;
    _Alignas(8) char properties[PROPERTIES_BYTES + 1] = {0};
    int status = bind_own(gpu, &own) ? own.properties(properties, 0) : ERROR_NOT_FOUND;
    const char *name = properties + ARCH_NAME_OFFSET; /* such as gfx90a:sramecc+:xnack- */
    snprintf(gpu->device.arch, sizeof gpu->device.arch, "%.*s", (int)strcspn(name, ":"), name);
    return status;
}

static int enter(Gpu *gpu)
{
    Own own;
    return bind_own(gpu, &own) ? own.set_device(0) : ERROR_NOT_FOUND;
}

static const char *describe(Gpu *gpu, int status)
{
    Own own;
    return bind_own(gpu, &own) ? own.describe(status) : "ROCm 6 or later is needed";
}

#define AS_SYMBOL(member, cuda, hip, ...) {#hip, offsetof(Driver, member)},

const Vendor vendor_rocm = {
    .name = "rocm",
    .libraries =
        (const char *const[]){"libamdhip64.so.7", "libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so", NULL},
    .symbols = {DRIVER_FUNCTIONS(AS_SYMBOL)},
    .start = start,
    .enter = enter,
    .describe = describe,
    .lt =
        {
            .libraries = (const char *const[]){"libhipblaslt.so.1", "libhipblaslt.so.0",
                                               "/opt/rocm/lib/libhipblaslt.so", NULL},
            .prefix = "hipblasLt",
            .types = {[TYPE_F32] = LT_NUMBER(0),
                      [TYPE_F64] = LT_NUMBER(1),
                      [TYPE_F16] = LT_NUMBER(2),
                      [TYPE_S8] = LT_NUMBER(3),
                      [TYPE_S32] = LT_NUMBER(10),
                      [TYPE_BF16] = LT_NUMBER(14),
                      [TYPE_F8E4M3FN] = LT_NUMBER(28),
                      [TYPE_F8E5M2] = LT_NUMBER(29),
                      [TYPE_F8E4M3FNUZ] = LT_NUMBER(1000),
                      [TYPE_F8E5M2FNUZ] = LT_NUMBER(1001)},
            .computes = {[COMPUTE_F32] = LT_NUMBER(2),
                         [COMPUTE_TF32] = LT_NUMBER(6),
                         [COMPUTE_F64] = LT_NUMBER(7),
                         [COMPUTE_S32] = LT_NUMBER(9)},
            .activations = {[ACTIVATION_NONE] = LT_NUMBER(1),
                            [ACTIVATION_RELU] = LT_NUMBER(2),
                            [ACTIVATION_GELU] = LT_NUMBER(32),
                            [ACTIVATION_SILU] = LT_NUMBER(65536)},
            .as_stored = 111,
            .transposed = 112,
            .transpose_a = 0,
            .transpose_b = 1,
            .epilogue = 2,
            .bias_type = 4,
            .bias = 3,
            .a_scale = 5,
            .b_scale = 6,
            .batch_count = 0,
            .batch_stride = 1,
            .result_size = 56,
            .result_workspace = 24,
            .result_state = 32,
        },
};
