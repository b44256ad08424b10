/* Probes of activity buffers and of CUPTI's clock. */
#include <semaphore.h>
#include <stdatomic.h>

#include "observer.h"
#include "probes.h"

enum {
    GATE_SECONDS = 4,
    /* GPU times are interpolated onto the host's clock, so they are only near it. */
    CLOCK_SLACK_NS = 5000000
};

static sem_t gate;
/* Sequentially consistent, and they publish nothing but themselves. */
static atomic_bool gate_gave_up, second_client_served;

/* Holds up its stream, but not for ever, in case a flush waits for the work behind it. */
static void CUDART_CB wait_at_gate(void *unused)
{
    (void)unused;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += GATE_SECONDS;
    gate_gave_up = sem_timedwait(&gate, &deadline) != 0;
}

static const char *describe_unfinished(const struct seen_record *record)
{
    if (!record)
        return "absent";
    return record->start || record->end ? "with times" : "zero times";
}

void probe_flush(void)
{
    observe_everything();
    cudaStream_t stream = new_stream();
    OK(sem_init(&gate, 0, 0));
    LAUNCH(alpha, stream);
    OK(cudaStreamSynchronize(stream));
    OK(cuptiActivityFlushAll(0));
    tell_whether("flush_gives_partial_buffer", find_kernel("alpha"));

    forget();
    LAUNCH(alpha, stream);
    OK(cudaStreamSynchronize(stream));
    OK(cudaLaunchHostFunc(stream, wait_at_gate, NULL));
    LAUNCH(beta, stream);
    OK(cuptiActivityFlushAll(0));
    tell_whether("flush_waits_for_gpu", gate_gave_up);
    tell_whether("flush_withholds_finished_neighbour", !find_kernel("alpha"));
    tell("unfinished_after_flush", "%s", describe_unfinished(find_kernel("beta")));

    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    tell_whether("forced_flush_waits_for_gpu", gate_gave_up);
    const struct seen_record *finished = find_kernel("alpha");
    tell_whether("forced_flush_gives_finished_neighbour", finished && finished->end);
    tell("unfinished_after_forced_flush", "%s", describe_unfinished(find_kernel("beta")));

    bool delivered = find_kernel("beta");
    forget();
    OK(sem_post(&gate));
    collect();
    tell_whether("forced_record_comes_twice", delivered && find_kernel("beta"));
}

static void CUPTIAPI take_as_second_client(CUcontext context, uint32_t stream, uint8_t *buffer,
                                           size_t size, size_t used)
{
    second_client_served = true;
    take_buffer(context, stream, buffer, size, used);
}

/* What the recorder does before it lends CUPTI to the job's own profiler. */
static void stop_recording(void)
{
    OK(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    collect();
    forget();
}

void probe_second_client(void)
{
    observe_everything();
    stop_recording();
    OK(cuptiActivityRegisterCallbacks(give_buffer, take_as_second_client));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    LAUNCH(alpha, 0);
    collect();
    EXPECT(find_kernel("alpha") != NULL, true);
    tell("buffers_go_to", "%s registration", second_client_served ? "last" : "first");
}

static uint64_t CUPTIAPI cupti_clock(void)
{
    uint64_t time;
    OK(cuptiGetTimestamp(&time));
    return time;
}

/* Like a cycle counter, it has a rate and an origin of its own. */
static uint64_t CUPTIAPI guest_clock(void)
{
    return 3 * now(CLOCK_MONOTONIC) + UINT64_C(1000000000000000);
}

static uint64_t CUPTIAPI monotonic_clock(void)
{
    return now(CLOCK_MONOTONIC);
}

static void tell_kernel_time(const char *fact, CUpti_TimestampCallbackFunc clock)
{
    uint64_t before = clock();
    LAUNCH(alpha, 0);
    collect();
    uint64_t after = clock();
    const struct seen_record *kernel = find_kernel("alpha");
    if (!kernel || !kernel->start)
        tell(fact, "%s", kernel ? "zero times" : "no record");
    else if (kernel->start + CLOCK_SLACK_NS < before || kernel->end > after + CLOCK_SLACK_NS)
        tell(fact, "off by %.3f s", (double)(int64_t)(kernel->start - before) / 1e9);
    else
        tell(fact, "on that clock");
}

static void replace_clock(const char *fact, CUpti_TimestampCallbackFunc clock)
{
    stop_recording();
    OK(cuptiActivityRegisterTimestampCallback(clock));
    observe_kernels();
    tell_kernel_time(fact, clock);
}

void probe_clocks(void)
{
    observe_everything();
    tell_kernel_time("times_with_default_clock", cupti_clock);
    replace_clock("times_with_replaced_clock", guest_clock);
    replace_clock("times_with_clock_replaced_again", monotonic_clock);
}
