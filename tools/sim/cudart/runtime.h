/* The runtime, a thin layer over the driver. Each copy of the library keeps its own registered
 * functions and last error. Driver results pass straight through, as their values are the same. */
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include "sim_base.h"
#include "sim_fail.h"
#include "sim_tracing.h"
#include "simgpu.h"

/* Returns from the calling function if `call` fails. */
#define TRY(call)                   \
    do {                            \
        int failure_ = (int)(call); \
        if (failure_)               \
            return failure_;        \
    } while (0)

/* registry.c */

/* `function` is a host stub registered with this copy of the library, or a kernel handle. */
cudaError_t find_kernel(CUfunction *kernel, const void *function);
/* Whether this copy's registry is where the handle came from. */
bool is_own_kernel(const void *kernel);
/* Returns NULL for an unknown function. */
const char *kernel_name(const void *function);
/* Finds `bytes` bytes at `offset` in a registered variable. */
cudaError_t find_variable(void **address, const void *shadow, size_t offset, size_t bytes);

/* device.c */

cudaError_t primary_context(CUcontext *context, int device);
cudaError_t get_device_properties(struct cudaDeviceProp *properties, int device);

/* launch.c */

cudaError_t launch_kernel(const void *function, dim3 grid, dim3 block, void **arguments,
                          size_t shared_bytes, cudaStream_t stream);

/* copy.c */

cudaError_t convert_copy(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *params);
CUDA_MEMCPY3D linear_copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind);
