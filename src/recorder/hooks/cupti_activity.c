#include "recorder/hooks/cupti_activity.h"

#include <pthread.h>

#include "base/memory.h"
#include "recorder/hooks/cupti.h"
#include "recorder/hooks/cupti_library.h"
#include "recorder/hooks/gpu_records.h"
#include "recorder/notes.h"
#include "recorder/settings.h"
#include "recorder/thread.h"

enum {
    STALL_SECONDS = 10,
    HAND_OVER_WAIT_SECONDS = 2
};

enum tenure {
    TENURE_NONE,
    TENURE_OURS,
    TENURE_LENT
};

/* The lock keeps a flush and a hand-over apart. It is held across CUPTI calls, which is safe only
 * because no buffer callback takes it. */
static struct {
    pthread_mutex_t lock;
    bool api_kinds_on;
    bool clock_is_ours;
    bool stall_broken;
    uint64_t last_progress;
    uint64_t last_completed;
    /* Relaxed throughout: the lock orders every change but abandonment, which is final. */
    _Atomic enum tenure tenure;
} activity = {PTHREAD_MUTEX_INITIALIZER};

static bool has_tenure(enum tenure tenure)
{
    return atomic_load_explicit(&activity.tenure, memory_order_relaxed) == tenure;
}

static void set_tenure(enum tenure tenure)
{
    static const enum coverage coverages[] = {COVERAGE_OFF, COVERAGE_ON, COVERAGE_LENT};
    atomic_store_explicit(&activity.tenure, tenure, memory_order_relaxed);
    struct thread *thread = thread_current();
    struct coverage_record record = {clock_now(), coverages[tenure]};
    if (thread)
        thread_send(thread, &RECORD_OF(RECORD_COVERAGE, record, NULL, 0));
}

/* Only the kernels are essential: an older CUPTI may not know the other kinds. */
static CUptiResult switch_kinds(CUptiResult (*change)(CUpti_ActivityKind))
{
    static const CUpti_ActivityKind kinds[] = {
        CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
        CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        change(kinds[i]);
    if (settings.level == LEVEL_GRAPHS)
        change(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    if (activity.api_kinds_on) {
        change(CUPTI_ACTIVITY_KIND_RUNTIME);
        change(CUPTI_ACTIVITY_KIND_DRIVER);
    }
    return change(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

static uint64_t CUPTIAPI our_clock(void)
{
    return clock_now();
}

/* CUPTI follows the wall clock, which can be stepped. A reading that was preempted is skipped. */
static void calibrate(void)
{
    enum {
        MAX_READING_WIDTH = 10 * MICROSECOND
    };
    uint64_t theirs, before = clock_now();
    if (activity.clock_is_ours || cupti.GetTimestamp(&theirs) != CUPTI_SUCCESS)
        return;
    uint64_t width = clock_now() - before;
    if (width < MAX_READING_WIDTH)
        gpu_records_calibrate((int64_t)(before + width / 2 - theirs));
}

static void take_over(void)
{
    CUptiResult result =
        cupti.ActivityRegisterCallbacks(gpu_records_give_buffer, gpu_records_take_buffer);
    if (result == CUPTI_SUCCESS)
        result = switch_kinds(cupti.ActivityEnable);
    if (result != CUPTI_SUCCESS) {
        switch_kinds(cupti.ActivityDisable);
        warn(NOTE_GPU_RECORDS, "no GPU times: CUPTI refused to record kernels with %s",
             cupti_result_name(result));
    }
    calibrate();
    activity.last_progress = clock_now();
    set_tenure(result == CUPTI_SUCCESS ? TENURE_OURS : TENURE_NONE);
}

void cupti_activity_start(void)
{
    take_over();
}

void cupti_activity_abandon(void)
{
    set_tenure(TENURE_NONE);
}

static void flush(uint32_t flags)
{
    cupti.ActivityFlushAll(flags);
    size_t dropped = 0;
    if (cupti.ActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_SUCCESS)
        gpu_records_count_lost(dropped);
}

/* NVIDIA's guide ties correlation IDs to these kinds. Other profilers get IDs without them, and
 * they cost a record per call, so they are only turned on when the IDs are seen to be missing. */
static void repair_join(void)
{
    if (activity.api_kinds_on || gpu_records_join() != JOIN_BROKEN)
        return;
    activity.api_kinds_on = true;
    switch_kinds(cupti.ActivityEnable);
    note(NOTE_CUPTI, "this CUPTI gives correlation IDs only with its API records on, so they were "
                     "turned on; GPU operations from before that are unlinked");
}

/* One kernel that never ends withholds every finished record in its buffer. Forcing them out costs
 * the times of the unfinished ones, so it is done once per stall. */
static bool should_break_stall(void)
{
    struct buffer_counts buffers = gpu_records_buffer_counts();
    uint64_t now = clock_now();
    if (buffers.completed != activity.last_completed || buffers.completed == buffers.given) {
        activity.last_completed = buffers.completed;
        activity.last_progress = now;
        activity.stall_broken = false;
    }
    if (activity.stall_broken || now - activity.last_progress < (uint64_t)STALL_SECONDS * SECOND)
        return false;
    activity.stall_broken = true;
    return true;
}

void cupti_collect(void)
{
    pthread_mutex_lock(&activity.lock);
    if (has_tenure(TENURE_OURS)) {
        flush(should_break_stall() ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
        calibrate();
        repair_join();
    }
    pthread_mutex_unlock(&activity.lock);
}

void cupti_collect_last(void)
{
    pthread_mutex_lock(&activity.lock);
    if (has_tenure(TENURE_OURS)) {
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        repair_join();
    }
    pthread_mutex_unlock(&activity.lock);
}

bool cupti_join_is_unproven(void)
{
    return has_tenure(TENURE_OURS) && gpu_records_join() == JOIN_UNPROVEN;
}

/* The job's thread must not hang behind a flush of ours that does. */
static bool lock_for_hand_over(void)
{
    struct timespec deadline =
        clock_deadline(CLOCK_REALTIME, (uint64_t)HAND_OVER_WAIT_SECONDS * SECOND);
    if (pthread_mutex_timedlock(&activity.lock, &deadline) == 0)
        return true;
    warn(NOTE_GPU_RECORDS, "no more GPU times: a CUPTI flush blocked while the job's own profiler "
                           "was starting or stopping");
    set_tenure(TENURE_NONE);
    return false;
}

void cupti_activity_lend(void)
{
    if (!has_tenure(TENURE_OURS) || !lock_for_hand_over())
        return;
    if (has_tenure(TENURE_OURS)) {
        switch_kinds(cupti.ActivityDisable);
        flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        set_tenure(TENURE_LENT);
    }
    pthread_mutex_unlock(&activity.lock);
}

void cupti_activity_reclaim(bool clock_replaced)
{
    if (!has_tenure(TENURE_LENT) || !lock_for_hand_over())
        return;
    if (has_tenure(TENURE_LENT)) {
        /* CUPTI's default clock cannot be restored, so it gets ours and needs no conversion. */
        if (clock_replaced && cupti.ActivityRegisterTimestampCallback(our_clock) == CUPTI_SUCCESS) {
            activity.clock_is_ours = true;
            gpu_records_calibrate(0);
        }
        take_over();
    }
    pthread_mutex_unlock(&activity.lock);
}
