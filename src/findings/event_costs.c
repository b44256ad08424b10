/* event-leak, event-churn and event-blocked: what events cost in memory and in time. */
#include "base/memory.h"
#include "findings/detectors.h"
#include "findings/failures.h"
#include "findings/verdicts.h"
#include "findings/wording.h"

enum {
    LEAKED_EVENTS = 1000,
    CHURNED_EVENTS = 5000,
    CHURN_LAUNCHES_PER_EVENT = 2,
    CHURN_RUN_FRACTION = 100,
    /* A busy host can hold up any call, so one as short as this must end with its event's work. */
    SLOW_CALL = 80 * 1000 * 1000,
    BLOCKED_CALL = 1000 * 1000 * 1000,
    WAKING_FRACTION = 4,
    MAX_SUSPECTS = 1 << 12,
    RECENT_OPS = 1 << 10,
};

/* The events that one place in the program creates. */
struct maker {
    struct linked_call first;
    uint64_t created, destroyed;
    uint64_t reused;    /* of those alive: recorded more than once */
    uint64_t occasions; /* runs of creations with no use of the GPU between them */
    uint64_t last_activity;
    uint64_t time_ns;
};

/* The slow destructions or queries at one place, with the slowest. */
struct blockage {
    struct linked_call call;
    struct call_mark record;
    bool ended_with_work;
    uint64_t count, time_ns;
};

struct event_costs {
    struct pool *pool;
    struct verdicts verdicts;

    /* Of the process that is being read. */
    struct map makers, blockages; /* by place */
    struct map suspects;          /* blockages, by the launch that would confirm them */
    uint64_t launches, records;
    /* An operation's record can come before that of the call which it held up. */
    struct op_end {
        uint64_t correlation, time;
    } recent_ops[RECENT_OPS]; /* a ring */
    size_t newest_op;
};

static struct maker *maker_of(const struct event_costs *self, const struct event *event)
{
    return event && event->created.api && !event->destroyed.api
               ? map_get_pointer(&self->makers, call_mark_place(&event->created))
               : NULL;
}

static void see_end(struct event_costs *self, const struct event *event, uint64_t time_ns)
{
    struct maker *maker = maker_of(self, event);
    if (maker) {
        maker->destroyed++;
        maker->reused -= event->generation > 1;
        maker->time_ns += time_ns;
    }
}

static void see_creation(struct event_costs *self, const struct event_use *use)
{
    /* If the handle was still in use, its event has gone unseen, as at a reset of the device. */
    see_end(self, use->event, 0);
    struct call_mark mark = call_mark_of(use->call);
    struct maker *maker = map_get_pointer(&self->makers, call_mark_place(&mark));
    if (!maker) {
        maker = memory_zeroed(sizeof *maker);
        maker->first = *use->call;
        map_put_pointer(&self->makers, call_mark_place(&mark), maker);
    }
    maker->created++;
    maker->time_ns += use->call->call.end - use->call->call.start;
    maker->occasions += maker->last_activity != self->launches + self->records;
    maker->last_activity = self->launches + self->records;
}

static uint64_t duration_of(const struct blockage *blockage)
{
    return blockage->call.call.end - blockage->call.call.start;
}

static void add_blockage(struct event_costs *self, const struct blockage *one)
{
    struct call_mark mark = call_mark_of(&one->call);
    struct blockage *all = map_get_pointer(&self->blockages, call_mark_place(&mark));
    if (!all) {
        all = memory_zeroed(sizeof *all);
        map_put_pointer(&self->blockages, call_mark_place(&mark), all);
    }
    if (duration_of(one) > duration_of(all))
        *all = (struct blockage){one->call, one->record, one->ended_with_work, all->count,
                                 all->time_ns};
    all->count++;
    all->time_ns += duration_of(one);
}

static bool ended_with(const struct blockage *blockage, uint64_t work_end)
{
    uint64_t returned = blockage->call.call.end;
    uint64_t tolerance = duration_of(blockage) / WAKING_FRACTION;
    return work_end + tolerance >= returned && work_end <= returned + tolerance / WAKING_FRACTION;
}

/* Zero if its record is not among the recent ones. */
static uint64_t end_of_work(const struct event_costs *self, uint64_t launch)
{
    for (size_t age = 0; launch && age < RECENT_OPS; age++) {
        const struct op_end *op = &self->recent_ops[(self->newest_op - age) % RECENT_OPS];
        if (op->correlation == launch)
            return op->time;
    }
    return 0;
}

static void see_slow_call(struct event_costs *self, const struct event_use *use)
{
    struct blockage blockage = {*use->call,
                                use->event ? use->event->record : (struct call_mark){0}};
    uint64_t launch = use->event ? use->event->last_launch : 0;
    uint64_t work_end = end_of_work(self, launch);
    blockage.ended_with_work = work_end && ended_with(&blockage, work_end);
    if (blockage.ended_with_work || duration_of(&blockage) >= BLOCKED_CALL) {
        add_blockage(self, &blockage);
    } else if (launch && !map_get(&self->suspects, launch)) {
        if (self->suspects.count == MAX_SUSPECTS)
            map_finish_freeing(&self->suspects);
        struct blockage *suspect = memory_zeroed(sizeof *suspect);
        *suspect = blockage;
        map_put_pointer(&self->suspects, launch, suspect);
    }
}

static void on_event_use(void *context, const struct event_use *use)
{
    struct event_costs *self = context;
    const struct call *call = &use->call->call;
    uint64_t duration = call->end - call->start;
    if (duration >= SLOW_CALL &&
        (call->kind == CALL_EVENT_DESTROY || call->kind == CALL_EVENT_QUERY))
        see_slow_call(self, use);
    if (call->result || call->unfinished)
        return;
    if (call->kind == CALL_EVENT_CREATE && !use->untracked) {
        see_creation(self, use);
    } else if (call->kind == CALL_EVENT_DESTROY) {
        see_end(self, use->event, duration);
    } else if (call->kind == CALL_EVENT_RECORD) {
        self->records++;
        struct maker *maker =
            use->event && use->event->generation == 1 ? maker_of(self, use->event) : NULL;
        if (maker)
            maker->reused++;
    }
}

static void on_call(void *context, const struct linked_call *call)
{
    ((struct event_costs *)context)->launches += call->submits;
}

static void on_gpu_op(void *context, const struct linked_op *linked)
{
    struct event_costs *self = context;
    const struct gpu_op *op = linked->op;
    uint64_t end = op->start + op->duration;
    /* The nodes of a graph share one entry. */
    self->newest_op +=
        self->recent_ops[self->newest_op % RECENT_OPS].correlation != op->correlation;
    self->recent_ops[self->newest_op % RECENT_OPS] = (struct op_end){op->correlation, end};
    struct blockage *suspect = map_get_pointer(&self->suspects, op->correlation);
    if (!suspect || !ended_with(suspect, end))
        return;
    suspect->ended_with_work = true;
    add_blockage(self, suspect);
    free(map_remove_pointer(&self->suspects, op->correlation));
}

static void add_verdict(struct event_costs *self, const struct process *process,
                        const struct linked_call *call, struct finding *finding)
{
    struct call_mark mark = call_mark_of(call);
    finding->stack = call->call.context;
    verdicts_add(&self->verdicts, process, call_mark_place(&mark), finding);
}

/* A pool is filled at one go, or its events are recorded again and again. */
static void judge_leak(struct event_costs *self, const struct process *process,
                       const struct maker *maker)
{
    uint64_t alive = maker->created - maker->destroyed;
    if (alive - maker->reused < LEAKED_EVENTS || maker->occasions < LEAKED_EVENTS / 2 ||
        process_lost_records(process) || process->damage.count)
        return;
    struct finding finding = {
        "event-leak", SEVERITY_WARNING,
        pool_printf(self->pool, "%s kept making events, and %s of its %s were not destroyed",
                    say_call(self->pool, &maker->first), count_text(alive).text,
                    count_text(maker->created).text),
        "Each holds memory in the driver. Destroy an event after its last use, or reuse it.",
        .sources = {maker->first.attribution.source}};
    add_verdict(self, process, &maker->first, &finding);
}

static void judge_churn(struct event_costs *self, const struct process *process,
                        const struct maker *maker)
{
    uint64_t start = process->window_start ? process->window_start : process->start_time;
    if (maker->destroyed < CHURNED_EVENTS ||
        maker->destroyed * CHURN_LAUNCHES_PER_EVENT < self->launches ||
        maker->occasions * 2 < maker->created / CHURN_LAUNCHES_PER_EVENT ||
        maker->time_ns * CHURN_RUN_FRACTION < process->end_time - start ||
        stack_is_inside_library(maker->first.call.context.native))
        return;
    struct finding finding = {
        "event-churn",
        SEVERITY_NOTE,
        pool_printf(
            self->pool, "%s made %s that were destroyed again, beside %s; that took %s",
            say_call(self->pool, &maker->first), say_count(self->pool, maker->destroyed, "event"),
            say_count(self->pool, self->launches, "launch"), duration_text(maker->time_ns).text),
        "Keep a few events and record them again. That also avoids cudaEventDestroy, which can "
        "block.",
        maker->time_ns,
        {maker->first.attribution.source}};
    add_verdict(self, process, &maker->first, &finding);
}

static void judge_blockage(struct event_costs *self, const struct process *process,
                           const struct blockage *blockage)
{
    struct pool *pool = self->pool;
    struct finding finding = {
        "event-blocked",
        SEVERITY_WARNING,
        pool_printf(pool, "%s took %s on %s, though it should not wait%s",
                    say_call(pool, &blockage->call), duration_text(duration_of(blockage)).text,
                    say_thread(pool, process, blockage->call.call.thread),
                    blockage->ended_with_work ? ", and returned as its event's work ended" : ""),
        "The driver can block this call behind unfinished work, or behind another thread's call. "
        "Reuse events, and hold no lock of your own around it.",
        blockage->time_ns,
        {blockage->call.attribution.source}};
    if (blockage->record.api)
        finding_add_evidence(&finding, blockage->record.source, "its event was recorded");
    if (blockage->count > 1)
        finding_add_evidence(&finding, NULL,
                             pool_printf(pool, "%s from here were blocked, for %s in all",
                                         say_count(pool, blockage->count, "call"),
                                         duration_text(blockage->time_ns).text));
    add_verdict(self, process, &blockage->call, &finding);
}

static void on_end_process(void *context, const struct process *process)
{
    struct event_costs *self = context;
    MAP_EACH(entry, &self->makers) {
        judge_leak(self, process, map_entry_pointer(entry));
        judge_churn(self, process, map_entry_pointer(entry));
    }
    MAP_EACH(entry, &self->blockages)
        judge_blockage(self, process, map_entry_pointer(entry));
    map_finish_freeing(&self->makers);
    map_finish_freeing(&self->blockages);
    map_finish_freeing(&self->suspects);
    *self = (struct event_costs){self->pool, self->verdicts};
}

static void conclude(void *context, const struct totals *totals, finding_list *findings)
{
    verdicts_conclude(&((struct event_costs *)context)->verdicts, totals, findings);
}

static void destroy(void *context)
{
    verdicts_finish(&((struct event_costs *)context)->verdicts);
    free(context);
}

struct detector event_cost_detector(struct pool *pool)
{
    struct event_costs *self = memory_zeroed(sizeof *self);
    self->pool = pool;
    return (struct detector){{self, .call = on_call, .gpu_op = on_gpu_op,
                              .end_process = on_end_process, .event_use = on_event_use},
                             conclude,
                             destroy};
}
