/* Which activity kinds are on, and the records that calls and GPU operations give rise to. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "profiler.h"

#define EXTERNAL_DEPTH_LIMIT 256

static atomic_bool enabled[CUPTI_ACTIVITY_KIND_COUNT];
static _Atomic CUpti_ActivityThreadIdType thread_id_type;

static _Thread_local struct {
    uint64_t ids[EXTERNAL_DEPTH_LIMIT];
    unsigned depth;
} external[CUPTI_EXTERNAL_CORRELATION_KIND_SIZE];

/* Whether the thread's outermost call is getting an API record. */
static _Thread_local bool call_is_recorded;

static CUpti_ActivityKind kind_of_domain(enum sim_domain domain)
{
    return domain == SIM_DRIVER ? CUPTI_ACTIVITY_KIND_DRIVER : CUPTI_ACTIVITY_KIND_RUNTIME;
}

static bool wants_record(const struct sim_call *call)
{
    return call->internal ? enabled[CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API]
                          : has_interest((CUpti_CallbackDomain)call->api->domain,
                                         call->api->callback_id, WANTS_RECORD);
}

static void add_external_records(uint32_t correlation)
{
    for (int kind = 0; kind < CUPTI_EXTERNAL_CORRELATION_KIND_SIZE; kind++)
        if (external[kind].depth)
            buffers_add(&(union record){.external = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, kind,
                                                     external[kind].ids[external[kind].depth - 1],
                                                     correlation}});
}

/* A nested driver call has no record of its own. */
void activity_enter(struct sim_call *call)
{
    if (call->outermost != call || !wants_record(call) || simgpu_is_forked())
        return;
    call->recorded = call_is_recorded = true;
    if (enabled[CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION])
        add_external_records(call->correlation);
    call->start = clock_host_time();
}

void activity_exit(struct sim_call *call)
{
    if (!call->recorded)
        return;
    call_is_recorded = false;
    bool system_id = thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
    buffers_add(
        &(union record){.api = {
                            .kind = call->internal ? CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API
                                                   : kind_of_domain(call->api->domain),
                            .cbid = call->internal ? 0 : call->api->callback_id,
                            .start = call->start,
                            .end = clock_host_time(),
                            .processId = getpid(),
                            .threadId = system_id ? (uint32_t)gettid() : (uint32_t)pthread_self(),
                            .correlationId = call->correlation,
                            .returnValue = *(const uint32_t *)call->result,
                        }});
}

static bool is_every(enum sim_switch period, uint64_t count)
{
    uint64_t every = sim_switch_number(period);
    return every && count % every == 0;
}

static bool gives_ids(void)
{
    return !sim_switch_number(SIMGPU_IDS_NEED_API_KINDS) || call_is_recorded ||
           enabled[CUPTI_ACTIVITY_KIND_RUNTIME] || enabled[CUPTI_ACTIVITY_KIND_DRIVER];
}

struct sim_ticket activity_submitted(const struct sim_operation *operation)
{
    static uint64_t submitted;
    struct sim_operation seen = *operation;
    if (!gives_ids())
        seen.correlation = 0;
    union record record;
    record_describe(&record, &seen);
    bool timed_as_whole =
        seen.kind != SIM_GRAPH && seen.graph_id && enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE];
    if (!enabled[record.kind] || timed_as_whole || sim_switch_is(SIMGPU_CUPTI, "silent"))
        return (struct sim_ticket){0};

    struct sim_ticket ticket = {0};
    if (is_every(SIMGPU_DROP_EVERY, ++submitted))
        buffers_count_dropped();
    else
        ticket = buffers_add_pending(&record);
    profiler_count_record();
    return ticket;
}

void activity_completed(struct sim_ticket ticket, uint64_t start, uint64_t end)
{
    static uint64_t completed;
    if (is_every(SIMGPU_ZERO_TIME_EVERY, ++completed) || !start)
        buffers_complete(ticket, 0, 0);
    else
        buffers_complete(ticket, clock_gpu_time(start), clock_gpu_time(end));
}

static void set_kind(CUpti_ActivityKind kind, bool enable)
{
    enabled[kind] = enable;
    for (enum sim_domain domain = SIM_DRIVER; domain <= SIM_RUNTIME; domain++)
        for (CUpti_CallbackId id = 0;
             kind == kind_of_domain(domain) && is_api_callback((CUpti_CallbackDomain)domain, id);
             id++)
            set_interest((CUpti_CallbackDomain)domain, id, WANTS_RECORD, enable);
}

void activity_reset(void)
{
    for (CUpti_ActivityKind kind = 0; kind < CUPTI_ACTIVITY_KIND_COUNT; kind++)
        set_kind(kind, false);
}

static CUptiResult check_kind(CUpti_ActivityKind kind)
{
    TRY(profiler_start());
    return kind > 0 && kind < CUPTI_ACTIVITY_KIND_COUNT ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_KIND;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    TRY(check_kind(kind));
    /* Kineto asks for these too. They stay without records. */
    bool tolerated = kind == CUPTI_ACTIVITY_KIND_OVERHEAD ||
                     kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION ||
                     kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT;
    if (!record_size(kind) && !tolerated)
        sim_fail("activity kind %d is not simulated", kind);
    set_kind(kind, true);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    TRY(check_kind(kind));
    set_kind(kind, false);
    return CUPTI_SUCCESS;
}

/* It holds until the call's whole kind is next switched. */
static CUptiResult choose_api(enum sim_domain domain, CUpti_CallbackId id, bool enable)
{
    TRY(profiler_start());
    if (!is_api_callback((CUpti_CallbackDomain)domain, id))
        return CUPTI_ERROR_INVALID_PARAMETER;
    set_interest((CUpti_CallbackDomain)domain, id, WANTS_RECORD, enable);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return choose_api(SIM_RUNTIME, cbid, enable);
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId cbid, uint8_t enable)
{
    return choose_api(SIM_DRIVER, cbid, enable);
}

#if SIM_CUDA_MAJOR >= 13
CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable)
{
    (void)enable;
    return profiler_start();
}
#endif

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    if (type >= CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    thread_id_type = type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    *type = thread_id_type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPushExternalCorrelationId(CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (external[kind].depth == EXTERNAL_DEPTH_LIMIT)
        sim_fail("more than %d external correlation IDs pushed", EXTERNAL_DEPTH_LIMIT);
    external[kind].ids[external[kind].depth++] = id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityPopExternalCorrelationId(CUpti_ExternalCorrelationKind kind,
                                                  uint64_t *lastId)
{
    if (!kind || kind >= CUPTI_EXTERNAL_CORRELATION_KIND_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (!external[kind].depth)
        return CUPTI_ERROR_QUEUE_EMPTY;
    uint64_t id = external[kind].ids[--external[kind].depth];
    if (lastId)
        *lastId = id;
    return CUPTI_SUCCESS;
}
