/* event-rerecorded and event-misuse: events that do not order what the program meant them to. */
#include "base/hash.h"
#include "base/memory.h"
#include "findings/detectors.h"
#include "findings/failures.h"
#include "findings/verdicts.h"
#include "findings/wording.h"

enum {
    RESULT_INVALID_HANDLE = 400,
    EVENT_INTERPROCESS = 4
};

enum fault {
    FAULT_RERECORDED,
    FAULT_AFTER_DESTROY,
    FAULT_WRONG_DEVICE,
    FAULT_NEVER_RECORDED
};

/* One kind of fault at one place in the program, with its first occurrence. */
struct fault_site {
    enum fault fault;
    struct linked_call call;
    struct event event;
    uint64_t count;
    uint64_t bound_waits; /* since then, from the same place */
};

struct event_faults {
    struct pool *pool;
    struct verdicts verdicts;

    /* Of the process that is being read. */
    VEC(struct fault_site) sites;
    struct map places; /* one more than the index */
    struct map other_apis;
    bool has_hidden_events; /* it makes or records some in ways that name no handle */
};

static uint64_t key_of(enum fault fault, const struct linked_call *call)
{
    struct call_mark mark = call_mark_of(call);
    return hash_mix(call_mark_place(&mark), fault);
}

static void add(struct event_faults *self, enum fault fault, const struct event_use *use)
{
    uint64_t key = key_of(fault, use->call);
    if (!map_get(&self->places, key)) {
        VEC_PUSH(&self->sites, (struct fault_site){fault, *use->call, *use->event});
        map_put(&self->places, key, self->sites.count);
    }
    self->sites.items[map_get(&self->places, key) - 1].count++;
}

static bool is_rerecord(const struct event_use *use)
{
    const struct event *event = use->event;
    return event->generation && !event->awaited && !use->seen_complete && !use->called_back &&
           !event->captured && use->call->capture == CAPTURE_NONE &&
           !(event->flags & EVENT_INTERPROCESS) &&
           event->stream != call_stream_key(&use->call->call);
}

static void on_wait(struct event_faults *self, const struct event_use *use)
{
    const struct event *event = use->event;
    if (!event->generation && !(event->flags & EVENT_INTERPROCESS) &&
        use->call->capture == CAPTURE_NONE) {
        add(self, FAULT_NEVER_RECORDED, use);
    } else if (self->sites.count) {
        size_t place = map_get(&self->places, key_of(FAULT_NEVER_RECORDED, use->call));
        if (place)
            self->sites.items[place - 1].bound_waits++;
    }
}

static void on_event_use(void *context, const struct event_use *use)
{
    struct event_faults *self = context;
    const struct call *call = &use->call->call;
    if (!use->event || call->kind == CALL_EVENT_CREATE)
        return;
    if (use->event->destroyed.api) {
        /* A call that overlaps the destruction may have come first. */
        if (call->start >= use->event->destroyed.time)
            add(self, FAULT_AFTER_DESTROY, use);
    } else if (call->kind == CALL_EVENT_RECORD && call->result == RESULT_INVALID_HANDLE) {
        add(self, FAULT_WRONG_DEVICE, use);
    } else if (call->result || call->unfinished) {
        return;
    } else if (call->kind == CALL_EVENT_RECORD && is_rerecord(use)) {
        add(self, FAULT_RERECORDED, use);
    } else if (call->kind == CALL_EVENT_WAIT || call->kind == CALL_EVENT_SYNC) {
        on_wait(self, use);
    }
}

/* Such as cudaIpcOpenEventHandle and cudaGraphAddEventRecordNode. */
static void on_call(void *context, const struct linked_call *linked)
{
    struct event_faults *self = context;
    const char *api = linked->call.api;
    if (linked->call.kind == CALL_OTHER && !map_get(&self->other_apis, (uintptr_t)api)) {
        map_put(&self->other_apis, (uintptr_t)api, true);
        self->has_hidden_events |= strstr(api, "Event") && !strstr(api, "ElapsedTime");
    }
}

/* Most of these rest on a call's absence, which means nothing if calls are missing. */
static bool is_certain(const struct event_faults *self, const struct process *process,
                       const struct fault_site *site)
{
    if (site->call.call.result == RESULT_INVALID_HANDLE)
        return true;
    if (self->has_hidden_events || process_lost_records(process) || process->damage.count ||
        stack_is_inside_library(site->call.call.context.native) ||
        stack_has_module(site->call.call.context.native, "xla_cuda_plugin"))
        return false;
    /* The first lap of a loop over buffers waits for events that only later laps have recorded. */
    return site->fault != FAULT_NEVER_RECORDED || site->bound_waits < site->count;
}

static void add_mark(struct pool *pool, const struct process *process, const char *what,
                     const struct call_mark *mark, struct finding *finding)
{
    if (mark->api)
        finding_add_evidence(finding, mark->source,
                             pool_printf(pool, "%s by %s on %s", what, say_mark(pool, mark),
                                         say_thread(pool, process, mark->thread)));
}

static void describe_rerecord(struct pool *pool, const struct process *process,
                              const struct fault_site *site, struct finding *finding)
{
    struct call_mark again = call_mark_of(&site->call);
    finding->id = "event-rerecorded";
    finding->message = pool_printf(
        pool,
        "one event may be serving two operations: it was recorded on another stream before its "
        "earlier record was waited on or seen complete (%s)",
        say_count(pool, site->count, "time"));
    finding->advice = "This is legal, but a wait meant for the earlier record now binds to the "
                      "later one. If the event comes from a pool, check that the pool hands it "
                      "out only once until it is returned.";
    add_mark(pool, process,
             pool_printf(pool, "recorded on %s", say_stream(pool, site->event.stream)),
             &site->event.record, finding);
    add_mark(pool, process,
             pool_printf(pool, "recorded again on %s",
                         say_stream(pool, call_stream_key(&site->call.call))),
             &again, finding);
}

static void describe_misuse(struct pool *pool, const struct process *process,
                            const struct fault_site *site, struct finding *finding)
{
    static const char *const texts[][2] = {
        [FAULT_AFTER_DESTROY] = {"was given an event that had been destroyed",
                                 "Keep the event alive until its last use. A stale handle can also "
                                 "name a newer event, which fails silently."},
        [FAULT_WRONG_DEVICE] = {"refused a live event, most likely because the event and the "
                                "stream belong to different devices",
                                "An event belongs to the device that was current when it was made. "
                                "Keep one pool of events for each device."},
        [FAULT_NEVER_RECORDED] = {"waited for an event that had never been recorded, which waits "
                                  "for nothing",
                                  "A wait binds to the record made before it, never to a later "
                                  "one. Record the event first."},
    };
    finding->severity = site->fault == FAULT_NEVER_RECORDED ? SEVERITY_WARNING : SEVERITY_ERROR;
    finding->message = pool_printf(pool, "%s %s (%s)", say_call(pool, &site->call),
                                   texts[site->fault][0], say_count(pool, site->count, "time"));
    finding->advice = texts[site->fault][1];
    add_mark(pool, process, "destroyed", &site->event.destroyed, finding);
}

static void on_end_process(void *context, const struct process *process)
{
    struct event_faults *self = context;
    VEC_EACH(site, &self->sites) {
        if (!is_certain(self, process, site))
            continue;
        struct finding finding = {"event-misuse", SEVERITY_WARNING,
                                  .sources = {site->call.attribution.source},
                                  .stack = site->call.call.context};
        if (site->fault == FAULT_RERECORDED)
            describe_rerecord(self->pool, process, site, &finding);
        else
            describe_misuse(self->pool, process, site, &finding);
        add_mark(self->pool, process, "created", &site->event.created, &finding);
        verdicts_add(&self->verdicts, process, key_of(site->fault, &site->call), &finding);
    }
    VEC_FINISH(&self->sites);
    map_finish(&self->places);
    map_finish(&self->other_apis);
    self->has_hidden_events = false;
}

static void conclude(void *context, const struct totals *totals, finding_list *findings)
{
    verdicts_conclude(&((struct event_faults *)context)->verdicts, totals, findings);
}

static void destroy(void *context)
{
    verdicts_finish(&((struct event_faults *)context)->verdicts);
    free(context);
}

struct detector event_fault_detector(struct pool *pool)
{
    struct event_faults *self = memory_zeroed(sizeof *self);
    self->pool = pool;
    return (struct detector){
        {self, .other_call = on_call, .end_process = on_end_process, .event_use = on_event_use},
        conclude,
        destroy};
}
