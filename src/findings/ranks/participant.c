#include "findings/ranks/participant.h"

#include "base/memory.h"

void participant_destroy(struct participant *participant)
{
    map_finish_freeing(&participant->habits);
    free(participant);
}

static struct habit *habit_at(struct participant *participant, const struct source *source)
{
    struct habit *habit = map_get_pointer(&participant->habits, (uintptr_t)source);
    if (!habit) {
        habit = memory_zeroed(sizeof *habit);
        habit->source = source;
        map_put_pointer(&participant->habits, (uintptr_t)source, habit);
    }
    return habit;
}

static void add_gap(struct participant *participant, const struct linked_call *call)
{
    struct habit *habit = habit_at(participant, call->attribution.source);
    uint64_t gap = call->call.start - participant->last_activity;
    habit->host_ns += gap;
    habit->longest_host_ns = gap > habit->longest_host_ns ? gap : habit->longest_host_ns;

    /* A majority vote, weighted by time. */
    const struct source *before = participant->whereabouts.attribution.source;
    if (before == habit->usually_after) {
        habit->lead_ns += gap;
    } else if (gap > habit->lead_ns) {
        habit->usually_after = before;
        habit->lead_ns = gap - habit->lead_ns;
    } else {
        habit->lead_ns -= gap;
    }
}

/* A line of the user's tells more than a watchdog's poll, and a stuck call more than a past one. */
static unsigned telling(const struct linked_call *call)
{
    return 2 * (call->attribution.source != NULL) + call->call.unfinished;
}

void participant_see_call(struct participant *participant, const struct linked_call *call)
{
    participant->communicates |= call->call.collective.communicator != NULL;
    if (participant->communicates && call->attribution.source) {
        if (participant->last_activity && call->call.start > participant->last_activity)
            add_gap(participant, call);
        if (call->call.end > participant->last_activity)
            participant->last_activity = call->call.end;
    }
    if (telling(call) >= telling(&participant->whereabouts))
        participant->whereabouts = *call;
}

void participant_see_compute(struct participant *participant, const struct linked_op *linked)
{
    participant->compute_ns += linked->op->duration;
    if (participant->communicates && linked->attribution.source)
        habit_at(participant, linked->attribution.source)->gpu_ns += linked->op->duration;
}

uint64_t participant_lived_after(const struct participant *participant, uint64_t time)
{
    uint64_t last_seen = participant->process->last_seen;
    return last_seen > time ? last_seen - time : 0;
}

bool participant_has_holes(const struct participant *participant)
{
    return process_lost_records(participant->process) || participant->process->damage.count;
}
