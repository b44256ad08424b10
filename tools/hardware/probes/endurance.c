/* Probes of whether CUPTI keeps timing replayed kernels once its device buffers must be reused.
 * With the default pool that takes tens of millions of records, so the pool is made small. */
#include <inttypes.h>
#include <stdatomic.h>

#include "observer.h"
#include "probes.h"

enum {
    POOL_BUFFERS = 8,
    NODES = 1000,
    REPLAYS_PER_FLUSH = 20,
    ENOUGH_KERNELS = 3000000
};

/* Sequentially consistent, and it publishes nothing but itself. */
static _Atomic uint64_t timed_kernels;

static void CUPTIAPI count_timed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *activity = NULL;
    while (used && cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        const CUpti_ActivityKernel9 *kernel = (const void *)activity;
        timed_kernels += activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->start &&
                         kernel->end >= kernel->start;
    }
    free(buffer);
}

static cudaGraphExec_t long_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < NODES; i++)
        LAUNCH(alpha, stream);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

static double free_mebibytes(void)
{
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    return (double)available / (1 << 20);
}

/* Flushes as the recorder does: often, and never by force before the end. */
static void endure(bool with_api_kinds)
{
    OK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT,
                                 &(size_t){sizeof(size_t)}, &(size_t){POOL_BUFFERS}));
    observe_calls();
    OK(cuptiActivityRegisterCallbacks(give_buffer, count_timed));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
    if (with_api_kinds) {
        OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
        OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    }
    load_kernels();
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = long_graph(stream);

    double free_before = free_mebibytes();
    uint64_t kernels = 0, deadline = now(CLOCK_MONOTONIC) + (uint64_t)(allowed_seconds * 1e9);
    do {
        for (int i = 0; i < REPLAYS_PER_FLUSH; i++, kernels += NODES)
            OK(cudaGraphLaunch(executable, stream));
        OK(cudaStreamSynchronize(stream));
        OK(cuptiActivityFlushAll(0));
        forget();
    } while (kernels < ENOUGH_KERNELS && now(CLOCK_MONOTONIC) < deadline);
    collect();
    tell("kernels_replayed", "%" PRIu64, kernels);
    tell("kernels_without_times", "%" PRIu64, kernels - timed_kernels);
    tell("device_mebibytes_taken", "%.0f", free_before - free_mebibytes());
}

void probe_endurance(void)
{
    endure(false);
}

void probe_endurance_with_api_kinds(void)
{
    endure(true);
}
