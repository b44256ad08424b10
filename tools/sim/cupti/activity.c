/* Which activity kinds are on, and the records that calls and GPU operations give rise to. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "profiler.h"

#define EXTERNAL_DEPTH_LIMIT 256

static _Thread_local struct id_stack {
    uint64_t ids[EXTERNAL_DEPTH_LIMIT];
    unsigned depth;
} external[SIM_CLIENT_LIMIT][CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

/* Whether the thread's outermost call is getting an API record. */
static _Thread_local bool call_is_recorded;

static atomic_bool kernels_were_turned_off;
static atomic_long records_in_flight;
/* Only ever used under the driver's lock. */
static bool times_are_lost;

static CUpti_ActivityKind kind_of_domain(enum sim_domain domain)
{
    return domain == SIM_DRIVER ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
}

static bool wants_record(const client *who, const struct sim_call *call)
{
    return call->internal ? who->kinds[CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API]
                          : has_interest(who, (CUpti_CallbackDomain)call->api->domain,
                                         call->api->callback_id, WANTS_RECORD);
}

static void add_external_records(client *who, uint32_t correlation)
{
    for (int kind = 0; kind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; kind++) {
        const struct id_stack *stack = &external[who - clients][kind];
        if (stack->depth)
            buffers_add(who,
                        &(union record){.external = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, kind,
                                                     stack->ids[stack->depth - 1], correlation}});
    }
}

/* A nested driver call has no record of its own. */
void activity_enter(struct sim_call *call)
{
    EACH_CLIENT(who) {
        if (call->outermost != call || !wants_record(who, call) || simgpu_is_forked())
            continue;
        call->recorded |= interest_bit(who, WANTS_RECORD);
        call_is_recorded = true;
        if (who->kinds[CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION])
            add_external_records(who, call->correlation);
        call->start[who - clients] = clock_host_time(who);
    }
}

static void add_call_record(client *who, const struct sim_call *call)
{
    bool system_id = who->thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    CUpti_ActivityAPI record = {
        .kind = call->internal ? CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API
                               : kind_of_domain(call->api->domain),
        .cbid = call->internal ? 0 : call->api->callback_id,
        .start = call->start[who - clients],
        .end = clock_host_time(who),
        .processId = getpid(),
        .threadId = system_id ? (uint32_t)gettid() : (uint32_t)pthread_self(),
        .correlationId = call->correlation,
        .returnValue = *(const uint32_t *)call->result,
    };
    buffers_add(who, &(union record){.api = record});
}

void activity_exit(struct sim_call *call)
{
    if (!call->recorded)
        return;
    call_is_recorded = false;
    EACH_CLIENT(who)
        if (call->recorded & interest_bit(who, WANTS_RECORD))
            add_call_record(who, call);
}

static bool is_every(enum sim_switch period, uint64_t count)
{
    uint64_t every = sim_switch_number(period);
    return every && count % every == 0;
}

static bool anyone_has(CUpti_ActivityKind kind)
{
    EACH_CLIENT(who)
        if (who->kinds[kind])
            return true;
    return false;
}

static bool api_kinds_are_on(void)
{
    return anyone_has(CUPTI_ACTIVITY_KIND_RUNTIME) || anyone_has(CUPTI_ACTIVITY_KIND_DRIVER);
}

static uint32_t correlation_of(const struct sim_operation *operation)
{
    if (sim_switch_number(SIMGPU_IDS_NEED_API_KINDS) && !call_is_recorded && !api_kinds_are_on())
        return 0;
    bool is_wrong = operation->graph_id && kernels_were_turned_off &&
                    sim_switch_number(SIMGPU_RESTART_BREAKS_GRAPH_IDS);
    return operation->correlation - is_wrong;
}

struct sim_ticket activity_submitted(const struct sim_operation *operation)
{
    static uint64_t submitted;
    struct sim_operation seen = *operation;
    seen.correlation = correlation_of(operation);
    union record record;
    record_describe(&record, &seen);
    bool timed_as_whole =
        seen.kind != SIM_GRAPH && seen.graph_id && anyone_has(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
    if (!anyone_has(record.kind) || timed_as_whole || sim_switch_is(SIMGPU_CUPTI, "silent"))
        return (struct sim_ticket){0};

    struct sim_ticket ticket = {.issued = true, .is_kernel = seen.kind == SIM_KERNEL};
    bool dropped = is_every(SIMGPU_DROP_EVERY, ++submitted);
    EACH_CLIENT(who) {
        if (who->kinds[record.kind] && dropped)
            who->dropped_records++;
        else if (who->kinds[record.kind] && !is_every(SIMGPU_LOSE_EVERY, submitted))
            ticket.places[who - clients] = buffers_add_pending(who, &record);
    }
    if (seen.graph_id && api_kinds_are_on())
        device_buffers_try_cure("api-kinds");
    device_buffers_take_slot(operation, &ticket);
    records_in_flight++;
    profiler_count_record();
    return ticket;
}

void activity_completed(struct sim_ticket ticket, uint64_t start, uint64_t end)
{
    static uint64_t completed;
    bool timed = !is_every(SIMGPU_ZERO_TIME_EVERY, ++completed) && start && ticket.has_slot &&
                 !times_are_lost;
    EACH_CLIENT(who) {
        struct sim_place place = ticket.places[who - clients];
        if (!place.record)
            continue;
        if (!timed || (ticket.is_kernel && who->clock &&
                       sim_switch_number(SIMGPU_CLOCK_CALLBACK_ZEROES_TIMES)))
            buffers_complete(place, 0, 0);
        else
            buffers_complete(place, clock_gpu_time(who, start), clock_gpu_time(who, end));
    }
    device_buffers_release_slot(&ticket);
    records_in_flight--;
}

void activity_faulted(void)
{
    times_are_lost = sim_switch_is(SIMGPU_FAULT_LOSES_TIMES, "always") ||
                     (sim_switch_is(SIMGPU_FAULT_LOSES_TIMES, "on-device") &&
                      !attribute_value(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED));
    if (times_are_lost)
        buffers_lose_times();
}

static void set_kind(client *who, CUpti_ActivityKind kind, bool enable)
{
    who->kinds[kind] = enable;
    for (enum sim_domain domain = SIM_DRIVER; domain <= SIM_RUNTIME; domain++)
        for (CUpti_CallbackId id = 0;
             kind == kind_of_domain(domain) && is_api_callback((CUpti_CallbackDomain)domain, id);
             id++)
            set_interest(who, (CUpti_CallbackDomain)domain, id, WANTS_RECORD, enable);
}

void activity_reset(client *who)
{
    for (CUpti_ActivityKind kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        set_kind(who, kind, false);
}

bool activity_is_on(const client *who)
{
    for (CUpti_ActivityKind kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        if (who->kinds[kind])
            return true;
    return false;
}

/* Profilers ask for these too. They stay without records. */
static bool is_tolerated(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT:
    case CUPTI_ACTIVITY_KIND_MARKER:
    case CUPTI_ACTIVITY_KIND_MARKER_DATA:
    case CUPTI_ACTIVITY_KIND_MEMORY2:
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return true;
    default:
        return false;
    }
}

static void turn_kernels_off(void)
{
    if (records_in_flight && sim_switch_number(SIMGPU_DISABLING_KERNELS_DEADLOCKS))
        sim_fail("kernel records were turned off with work in flight, which can deadlock CUPTI "
                 "before 13.0 Update 1");
    kernels_were_turned_off = true;
    device_buffers_try_cure("restart");
}

CUptiResult activity_switch(client *who, CUpti_ActivityKind kind, bool enable)
{
    if (kind <= 0 || kind >= CUPTI_ACTIVITY_KIND_COUNT)
        return CUPTI_ERROR_INVALID_KIND;
    if (enable && kind == CUPTI_ACTIVITY_KIND_KERNEL &&
        anyone_has(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
        return CUPTI_ERROR_NOT_COMPATIBLE;
    /* Subscribers that allow each other share one way of tracing graphs, by node unless set. */
    if (enable && kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE && who->taken && who->allows_others)
        return CUPTI_ERROR_NOT_COMPATIBLE;
    if (enable &&
        (kind == CUPTI_ACTIVITY_KIND_KERNEL || (!record_size(kind) && !is_tolerated(kind))))
        sim_fail("activity kind %d is not simulated", kind);
    bool was_on = who->kinds[kind];
    set_kind(who, kind, enable);
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && was_on && !anyone_has(kind))
        turn_kernels_off();
    return CUPTI_SUCCESS;
}

/* It holds until the call's whole kind is next switched. */
CUptiResult activity_choose_api(client *who, enum sim_domain domain, CUpti_CallbackId id,
                                bool enable)
{
    if (!is_api_callback((CUpti_CallbackDomain)domain, id))
        return CUPTI_ERROR_INVALID_PARAMETER;
    set_interest(who, (CUpti_CallbackDomain)domain, id, WANTS_RECORD, enable);
    return CUPTI_SUCCESS;
}

CUptiResult activity_push_id(const client *who, CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct id_stack *stack = &external[who - clients][kind];
    if (stack->depth == EXTERNAL_DEPTH_LIMIT)
        sim_fail("more than %d external correlation IDs pushed", EXTERNAL_DEPTH_LIMIT);
    stack->ids[stack->depth++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult activity_pop_id(const client *who, CUpti_ExternalCorrelationKind kind, uint64_t *id)
{
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    struct id_stack *stack = &external[who - clients][kind];
    if (!stack->depth)
        return CUPTI_ERROR_QUEUE_EMPTY;
    stack->depth--;
    if (id)
        *id = stack->ids[stack->depth];
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    TRY(profiler_start());
    TRY(scope_use_classic());
    return activity_switch(clients, kind, true);
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    TRY(profiler_start());
    TRY(scope_use_classic());
    return activity_switch(clients, kind, false);
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable)
{
    TRY(profiler_start());
    TRY(scope_use_classic());
    return activity_choose_api(clients, SIM_RUNTIME, cbid, enable);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable)
{
    TRY(profiler_start());
    TRY(scope_use_classic());
    return activity_choose_api(clients, SIM_DRIVER, cbid, enable);
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    TRY(scope_use_classic());
    return activity_push_id(clients, kind, id);
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *lastId)
{
    TRY(scope_use_classic());
    return activity_pop_id(clients, kind, lastId);
}
