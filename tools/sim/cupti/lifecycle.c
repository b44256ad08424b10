/* Starting and finishing, the ID getters, and what CUPTI says about itself. */
#include <stdatomic.h>

#include "profiler.h"
#include "sim_names.h"

extern const struct sim_name cupti_results[];

static atomic_bool failed;

client clients[SIM_CLIENT_LIMIT];
atomic_uchar interests[CUPTI_CB_DOMAIN_SIZE][CALLBACK_ID_LIMIT];

void set_interest(const client *who, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                  enum interest interest, bool on)
{
    if (on)
        interests[domain][id] |= interest_bit(who, interest);
    else
        interests[domain][id] &= ~interest_bit(who, interest);
}

static void enter_call(struct sim_call *call)
{
    callbacks_enter(call);
    activity_enter(call);
}

static void exit_call(struct sim_call *call)
{
    activity_exit(call);
    callbacks_exit(call);
}

CUptiResult profiler_start(void)
{
    static const struct sim_tracer tracer = {
        interests,          enter_call,         exit_call,       callbacks_resource,
        activity_submitted, activity_completed, activity_faulted};
    if (simgpu_is_forked())
        sim_fail("CUPTI was called in a forked child, where the real one can hang");
    if (failed || sim_switch_is(SIMGPU_CUPTI, "error"))
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (sim_switch_is(SIMGPU_CUPTI, "taken") || !simgpu_attach_tracer(&tracer))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    return CUPTI_SUCCESS;
}

/* Only ever runs under the driver's lock. */
void profiler_count_record(void)
{
    static int64_t records;
    if (++records != sim_switch_number(SIMGPU_CUPTI_FATAL_AFTER))
        return;
    failed = true;
    EACH_CLIENT(who)
        activity_reset(who);
    callbacks_fatal_error();
    callbacks_reset();
}

CUptiResult cuptiFinalize(void)
{
    TRY(profiler_start());
    EACH_CLIENT(who)
        activity_reset(who);
    simgpu_synchronize();
    buffers_deliver(true);
    callbacks_reset();
    clock_replace(clients, NULL);
    scope_reset();
    return CUPTI_SUCCESS;
}

uint32_t profiler_version(void)
{
    return sim_switch_number(SIMGPU_CUPTI_VERSION) ?: CUPTI_API_VERSION;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    if (!version)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *version = profiler_version();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    if (!str)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *str = sim_name_of(cupti_results, result);
    return *str ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetErrorMessage(CUptiResult result, const char **str)
{
    return cuptiGetResultString(result, str);
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId)
{
    struct sim_identity identity;
    if (!context || !simgpu_identify_context(context, &identity))
        return CUPTI_ERROR_INVALID_CONTEXT;
    *contextId = identity.context_id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *deviceId)
{
    struct sim_identity identity;
    if (!simgpu_identify_context(context, &identity))
        return CUPTI_ERROR_INVALID_CONTEXT;
    *deviceId = identity.device;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t perThreadStream,
                               uint32_t *streamId)
{
    struct sim_identity identity, owner;
    if (!simgpu_identify_stream(context, stream, perThreadStream, &identity))
        return CUPTI_ERROR_INVALID_STREAM;
    if (context &&
        (!simgpu_identify_context(context, &owner) || owner.context_id != identity.context_id))
        return CUPTI_ERROR_INVALID_STREAM;
    *streamId = identity.stream_id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamId(CUcontext context, CUstream stream, uint32_t *streamId)
{
    return cuptiGetStreamIdEx(context, stream, false, streamId);
}

CUptiResult cuptiGetGraphId(CUgraph graph, uint32_t *pId)
{
    return simgpu_identify_graph(graph, pId) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetGraphExecId(CUgraphExec graphExec, uint32_t *pId)
{
    return simgpu_identify_exec(graphExec, pId) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t *nodeId)
{
    return simgpu_identify_node(node, nodeId) ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}
