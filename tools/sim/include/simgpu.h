/* What the simulated libcuda offers to the library stand-ins, beside the public driver API. */
#pragma once

#include <cuda.h>
#include <stdint.h>

typedef int (*simgpu_gate)(void *argument);

/* Labels, in the ledger, the work that this thread submits or captures from now on. The text is
 * copied. NULL clears the label. */
void simgpu_set_origin(const char *text);

/* Sets how long the next kernel that this thread launches or captures runs, before jitter.
 * Otherwise its duration follows from its name and its number of threads. */
void simgpu_set_next_duration(uint64_t duration_ns);

/* Keeps the next kernel that this thread launches or captures running until `is_open` returns
 * non-zero, for kernels that wait for another process. Each execution polls it until then, and
 * no more, from any thread and under the driver's lock, so it must neither block nor call CUDA. */
void simgpu_set_next_gate(simgpu_gate is_open, void *argument);

/* Returns a kernel of this name for cuLaunchKernel, valid on every device until exit. */
CUfunction simgpu_kernel(const char *name);

/* Initialises the driver and, unless the thread has a context, binds device 0's primary one. */
CUresult simgpu_ensure_context(void);
