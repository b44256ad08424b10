/* CUPTI's clock: CLOCK_REALTIME, or a client's callback onto which GPU times are interpolated. */
#include <pthread.h>

#include "profiler.h"

#define SAMPLE_ATTEMPTS 4

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Keeps the attempt that was disturbed least. */
static struct clock_sample take_sample(CUpti_TimestampCallbackFunc clock)
{
    struct clock_sample best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < SAMPLE_ATTEMPTS; i++) {
        uint64_t before = sim_now(), reading = clock(), width = sim_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_sample){before + width / 2, reading};
        }
    }
    return best;
}

uint64_t clock_host_time(const client *who)
{
    CUpti_TimestampCallbackFunc clock = who->clock;
    return clock ? clock() : sim_realtime();
}

uint64_t clock_gpu_time(client *who, uint64_t simulated_time)
{
    CUpti_TimestampCallbackFunc clock = who->clock;
    if (!clock)
        return simgpu_to_realtime(simulated_time);

    /* A new sample is taken only when the span has doubled, so that neighbours share a line. */
    pthread_mutex_lock(&lock);
    struct clock_sample first = who->first_sample, *latest = &who->latest_sample;
    int64_t span = latest->simulated - first.simulated, elapsed = simulated_time - first.simulated;
    if (!span || elapsed > 2 * span)
        *latest = take_sample(clock);
    double rate =
        (double)(latest->client - first.client) / (double)(latest->simulated - first.simulated);
    elapsed += sim_switch_number(SIMGPU_CLOCK_SKEW_NS);
    uint64_t time = first.client + (int64_t)(rate * (double)elapsed);
    pthread_mutex_unlock(&lock);
    return time;
}

void clock_replace(client *who, CUpti_TimestampCallbackFunc clock)
{
    pthread_mutex_lock(&lock);
    if (clock)
        who->first_sample = who->latest_sample = take_sample(clock);
    who->clock = clock;
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
    if (!funcTimestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    TRY(scope_use_classic());
    clock_replace(clients, funcTimestamp);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    if (!timestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    TRY(scope_use_classic());
    *timestamp = clock_host_time(clients);
    return CUPTI_SUCCESS;
}
