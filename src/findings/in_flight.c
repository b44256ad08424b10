#include "findings/in_flight.h"

#include "base/memory.h"
#include "findings/wording.h"

enum {
    /* Several times what CUDA lets the host queue, which bounds how old the culprit can be. */
    RECENT_SLOTS = 1 << 13,
    MOST_LISTED = 6,
    MOST_LISTED_THAT_RAN = 3
};

struct flight {
    uint64_t correlation;
    uint64_t returned;
    uint64_t stream;
    const char *api;
    const struct operator_path *operator_path;
    const struct source *source;
    const char *kernel; /* if a record has come */
    uint64_t gpu_end;   /* if it had times */
};

typedef VEC(struct flight) flight_list;

void in_flight_init(struct in_flight *flights)
{
    *flights = (struct in_flight){memory_zeroed(RECENT_SLOTS * sizeof *flights->recent)};
}

void in_flight_finish(struct in_flight *flights)
{
    free(flights->recent);
    map_finish(&flights->stream_waits);
}

void in_flight_call(struct in_flight *flights, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    if (linked->submits) {
        flights->recent[linked->launches_before % RECENT_SLOTS] =
            (struct flight){call->correlation,
                            call->end,
                            call_stream_key(call),
                            call->api,
                            linked->attribution.operator_path,
                            linked->attribution.source};
    } else if (call->kind == CALL_DEVICE_SYNC) {
        flights->device_wait = call->start;
    } else if (call->kind == CALL_STREAM_SYNC) {
        map_put(&flights->stream_waits, call_stream_key(call), call->start);
    } else if (call->kind == CALL_STREAM_DESTROY) {
        map_remove(&flights->stream_waits, call_stream_key(call));
    }
}

/* Of a graph's nodes, the one that ran last stands for the launch. */
void in_flight_op(struct in_flight *flights, const struct linked_op *linked)
{
    const struct gpu_op *op = linked->op;
    uint64_t end = op->start ? op->start + op->duration : 0;
    flights->devices |= UINT64_C(1) << op->device % 64;
    if (!linked->launch)
        return;
    struct flight *flight = &flights->recent[linked->launch->launches_before % RECENT_SLOTS];
    if (flight->correlation != op->correlation || end < flight->gpu_end)
        return;
    flight->gpu_end = end;
    flight->kernel = op->name;
    if (linked->origin) {
        flight->operator_path = linked->attribution.operator_path;
        flight->source = linked->attribution.source;
    }
}

/* Those that ran come first, in the order in which they ended; then the rest, as launched. */
static int by_progress(const void *left, const void *right)
{
    const struct flight *a = left, *b = right;
    if (!a->gpu_end != !b->gpu_end)
        return a->gpu_end ? -1 : 1;
    return a->gpu_end ? COMPARE(a->gpu_end, b->gpu_end) : COMPARE(a->returned, b->returned);
}

static flight_list unawaited(const struct in_flight *flights)
{
    /* A call does not say which device it waited for, nor whose default stream. */
    bool one_device = !(flights->devices & (flights->devices - 1));
    flight_list list = {0};
    for (const struct flight *flight = flights->recent; flight < flights->recent + RECENT_SLOTS;
         flight++) {
        bool by_device = one_device && flight->returned <= flights->device_wait;
        bool by_stream = (one_device || flight->stream % 2 == 0) &&
                         flight->returned <= map_get(&flights->stream_waits, flight->stream);
        if (flight->api && !by_device && !by_stream)
            VEC_PUSH(&list, *flight);
    }
    VEC_SORT(&list, by_progress);
    return list;
}

static void describe(const struct flight *flight, const char *state, struct pool *pool,
                     struct finding *finding)
{
    struct linked_call call = {.attribution = {flight->operator_path}};
    call.call.api = flight->kernel ? say_kernel(pool, flight->kernel) : flight->api;
    finding_add_evidence(finding, flight->source,
                         pool_printf(pool, "%s: %s", state, say_call(pool, &call)));
}

/* The fault stops the GPU, so it lies where the operations that ran meet those that did not. */
void in_flight_describe(const struct in_flight *flights, struct pool *pool, struct finding *finding)
{
    flight_list list = unawaited(flights);
    size_t count = list.count, ran = 0;
    while (ran < count && list.items[ran].gpu_end)
        ran++;
    bool recorded = ran || (count && list.items[0].kernel);
    size_t first = ran > MOST_LISTED_THAT_RAN ? ran - MOST_LISTED_THAT_RAN : 0;
    if (!recorded || count <= MOST_LISTED)
        first = count > MOST_LISTED ? count - MOST_LISTED : 0;
    for (size_t i = first; i < count && i < first + MOST_LISTED; i++) {
        const char *state = i + 1 == ran           ? "in flight, and the last to run"
                            : i < ran              ? "in flight, and ran"
                            : list.items[i].kernel ? "in flight, and never finished"
                                                   : "in flight";
        describe(&list.items[i], state, pool, finding);
    }
    if (count > MOST_LISTED)
        finding_add_evidence(
            finding, NULL,
            pool_printf(pool, "those are the likeliest of %s that the host had not waited for",
                        say_count(pool, count, "launch")));
    VEC_FINISH(&list);
}
