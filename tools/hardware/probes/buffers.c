/* Probes of what becomes of activity buffers beside a kernel that runs long, or that faults. */
#include <unistd.h>

#include "observer.h"
#include "probes.h"

enum {
    SMALL_BUFFER = 4 << 10,
    SMALL_LAUNCHES = 10
};

static cudaStream_t stream;
static uint8_t *last_given;
static size_t last_size, buffers_given;

static void CUPTIAPI give_and_remember(uint8_t **buffer, size_t *size, size_t *max_records)
{
    give_buffer(buffer, size, max_records);
    last_given = memset(*buffer, 0, *size);
    last_size = *size;
}

static void start(CUpti_BuffersCallbackRequestFunc give)
{
    OK(cuptiActivityRegisterCallbacks(give, take_buffer));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    load_kernels();
    stream = new_stream();
    LAUNCH(alpha, stream);
    OK(cudaStreamSynchronize(stream));
}

static bool has_times(const char *kernel)
{
    return find_kernel(kernel) && find_kernel(kernel)->end;
}

static const char *describe(const char *kernel)
{
    return has_times(kernel) ? "with times" : find_kernel(kernel) ? "zero times" : "absent";
}

/* alpha finishes at once, and shares a buffer with a kernel that runs for the allowed time. */
static void launch_spinner(void)
{
    cudaKernel_t spin;
    load_spinning_kernel(&spin, "spin", allowed_seconds);
    collect();
    forget();
    LAUNCH(alpha, stream);
    LAUNCH(spin, stream);
    usleep((useconds_t)(allowed_seconds / 4 * 1e6));
}

static bool still_spins(void)
{
    return cudaStreamQuery(stream) == cudaErrorNotReady;
}

/* As the recorder does: a copy of the whole buffer, read by CUPTI's own iterator. */
static const char *look_into_held_buffer(void)
{
    uint8_t *copy = malloc(last_size);
    if (!copy)
        abort();
    take_buffer(NULL, 0, memcpy(copy, last_given, last_size), last_size, last_size);
    const char *state = has_times("alpha") ? "timed" : find_kernel("alpha") ? "untimed" : "blank";
    forget();
    return state;
}

void probe_flush(void)
{
    start(give_and_remember);
    OK(cuptiActivityFlushAll(0));
    tell_whether("flush_gives_partial_buffer", find_kernel("alpha"));

    launch_spinner();
    OK(cuptiActivityFlushAll(0));
    const char *waits = still_spins() ? NULL : "always";
    if (waits) {
        tell("flush_withholds_finished_neighbour", "unknown: the flush waited");
        tell("unfinished_after_flush", "unknown: the flush waited");
        tell("held_buffer", "unknown: the flush waited");
    } else {
        tell_whether("flush_withholds_finished_neighbour", !find_kernel("alpha"));
        tell("unfinished_after_flush", "%s", describe("spin"));
        tell("held_buffer", "%s",
             seen.record_count ? "unknown: it came back" : look_into_held_buffer());
    }

    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    waits = waits ?: still_spins() ? NULL : "forced";
    tell("flush_waits", "%s", waits ?: "never");
    tell_whether("forced_flush_gives_finished_neighbour", has_times("alpha"));
    tell("unfinished_after_forced_flush", "%s",
         waits ? "unknown: the flush waited" : describe("spin"));

    bool delivered = find_kernel("spin");
    forget();
    collect();
    tell_whether("forced_record_comes_twice", delivered && find_kernel("spin"));
}

void probe_flush_pinned(void)
{
    pin_device_buffers();
    probe_flush();
}

static void CUPTIAPI give_room_for_one(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(SMALL_BUFFER);
    *size = *buffer ? SMALL_BUFFER : 0;
    *max_records = 1;
    buffers_given++;
}

void probe_small_buffers(void)
{
    start(give_room_for_one);
    for (int i = 1; i < SMALL_LAUNCHES; i++)
        LAUNCH(alpha, stream);
    collect();
    size_t timed = 0;
    EACH_RECORD(record)
        timed += record->end != 0;
    tell_whether("small_buffers_work", timed == SMALL_LAUNCHES);
    tell_whether("max_records_is_honoured", buffers_given >= SMALL_LAUNCHES);
}

static void fault(const char *fact)
{
    cudaKernel_t null_write;
    start(give_buffer);
    load_faulting_kernel(&null_write, "null_write");
    LAUNCH(null_write, stream);
    EXPECT(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
    tell_whether("fault_shows_in_memory_query",
                 cuMemGetInfo(&(size_t){0}, &(size_t){0}) == CUDA_ERROR_ILLEGAL_ADDRESS);
    /* Either may now fail, and the recorder takes what comes. */
    cuptiActivityFlushAll(0);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    tell_whether(fact, has_times("alpha"));
    tell("faulting_kernel", "%s", describe("null_write"));
}

void probe_fault(void)
{
    fault("times_survive_fault");
}

void probe_fault_pinned(void)
{
    pin_device_buffers();
    fault("pinned_times_survive_fault");
}
