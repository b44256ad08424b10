/* Probes of whether CUPTI keeps timing graph replays once its device buffers must be reused, and of
 * what might make it. The default pool holds 25 million records, so the pool is made small. */
#include <inttypes.h>
#include <stdatomic.h>

#include "observer.h"
#include "probes.h"

enum {
    POOL_BUFFERS = 4,
    RESERVE_BUFFERS = 4,
    /* Twice what the pool's buffers take, as the driver rounds. */
    POOL_MEBIBYTES = 26,
    NODES = 100,
    /* There is a flush after each, and each brings a twentieth of the pool. */
    ROUNDS = 60,
    ROUNDS_PER_POOL = 20
};

/* Sequentially consistent, and it publishes nothing but itself. */
static _Atomic uint64_t timed_records;
static cudaStream_t stream;
static cudaGraphExec_t executable;

static void CUPTIAPI count_timed(CUcontext context, uint32_t id, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)id, (void)size;
    CUpti_Activity *activity = NULL;
    while (used && cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        const void *record = activity;
        if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            timed_records += ((const CUpti_ActivityKernel9 *)record)->end != 0;
        else if (activity->kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
            timed_records += ((const CUpti_ActivityGraphTrace2 *)record)->end != 0;
    }
    free(buffer);
}

static double free_mebibytes(void)
{
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    return (double)available / (1 << 20);
}

static void limit_pool(size_t buffers)
{
    OK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT,
                                 &(size_t){sizeof buffers}, &buffers));
}

static void start(int nodes)
{
    limit_pool(POOL_BUFFERS);
    OK(cuptiActivityRegisterCallbacks(give_buffer, count_timed));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    load_kernels();
    stream = new_stream();
    executable = graph_of_alphas(stream, nodes);
}

/* It flushes as the recorder does: often, and not by force. */
static void replay(uint64_t times)
{
    for (uint64_t i = 0; i < times; i++)
        OK(cudaGraphLaunch(executable, stream));
    OK(cudaStreamSynchronize(stream));
    OK(cuptiActivityFlushAll(0));
}

/* Brings three times what the pool holds, however long that takes. Returns by how much the last
 * round's CPU time exceeds an early one's. */
static double endure(const char *fact, int nodes, void (*after_each_round)(void))
{
    uint64_t replays = records_per_device_buffer * POOL_BUFFERS / ROUNDS_PER_POOL / nodes;
    uint64_t records = ROUNDS * replays * nodes, cpu_times[ROUNDS];
    OK(!replays);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t began = now(CLOCK_PROCESS_CPUTIME_ID);
        replay(replays);
        cpu_times[round] = now(CLOCK_PROCESS_CPUTIME_ID) - began;
        if (after_each_round)
            after_each_round();
    }
    collect();
    tell("records_without_times", "%" PRIu64 " of %" PRIu64, records - timed_records, records);
    tell_whether(fact, timed_records == records);
    return (double)cpu_times[ROUNDS - 1] / (double)cpu_times[1];
}

void probe_endurance(void)
{
    start(NODES);
    double free_before = free_mebibytes();
    tell("cpu_time_growth", "%.1f times", endure("node_times_outlast_pool", NODES, NULL));
    double taken = free_before - free_mebibytes();
    tell("device_mebibytes_taken", "%.0f", taken);
    tell_whether("pool_limit_holds", taken <= POOL_MEBIBYTES);

    limit_pool(POOL_BUFFERS + RESERVE_BUFFERS);
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
    timed_records = 0;
    replay(10);
    collect();
    tell_whether("stepping_down_brings_times", timed_records == 10);
}

void probe_endurance_whole_replays(void)
{
    start(1);
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE));
    endure("replay_times_outlast_pool", 1, NULL);
}

void probe_endurance_api_kinds(void)
{
    start(NODES);
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    endure("outlast_with_api_kinds", NODES, NULL);
}

void probe_endurance_forced_flush(void)
{
    start(NODES);
    endure("outlast_with_forced_flush", NODES, collect);
}

static void restart(void)
{
    OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void probe_endurance_restart(void)
{
    start(NODES);
    endure("outlast_with_restart", NODES, restart);
}

void probe_endurance_pinned(void)
{
    pin_device_buffers();
    start(NODES);
    endure("outlast_with_pinned", NODES, NULL);
}
