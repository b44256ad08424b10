/* CUPTI's clock: CLOCK_REALTIME, or a client's callback onto which GPU times are interpolated. */
#include <pthread.h>

#include "profiler.h"

#define SAMPLE_ATTEMPTS 4

struct sample {
    uint64_t simulated;
    uint64_t client;
};

static _Atomic CUpti_TimestampCallbackFunc client_clock;

/* The line through these two samples maps simulated time to the client's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sample first, latest;

/* Keeps the attempt that was disturbed least. */
static struct sample take_sample(CUpti_TimestampCallbackFunc clock)
{
    struct sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < SAMPLE_ATTEMPTS; i++) {
        uint64_t before = sim_now(), client = clock(), width = sim_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct sample){before + width / 2, client};
        }
    }
    return best;
}

uint64_t clock_host_time(void)
{
    CUpti_TimestampCallbackFunc clock = client_clock;
    return clock ? clock() : sim_realtime();
}

uint64_t clock_gpu_time(uint64_t simulated_time)
{
    CUpti_TimestampCallbackFunc clock = client_clock;
    if (!clock)
        return simgpu_to_realtime(simulated_time);

    /* A new sample is taken only when the span has doubled, so that neighbours share a line. */
    pthread_mutex_lock(&lock);
    int64_t span = latest.simulated - first.simulated, elapsed = simulated_time - first.simulated;
    if (!span || elapsed > 2 * span)
        latest = take_sample(clock);
    double rate =
        (double)(latest.client - first.client) / (double)(latest.simulated - first.simulated);
    elapsed += sim_switch_number(SIMGPU_CLOCK_SKEW_NS);
    uint64_t time = first.client + (int64_t)(rate * (double)elapsed);
    pthread_mutex_unlock(&lock);
    return time;
}

void clock_reset(void)
{
    client_clock = NULL;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    first = latest = take_sample(funcTimestamp);
    client_clock = funcTimestamp;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    if (!timestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *timestamp = clock_host_time();
    return CUPTI_SUCCESS;
}
