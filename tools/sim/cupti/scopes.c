/* The activity calls that name a subscriber, which CUPTI has from 13.2. A process uses these or
 * the classic ones, and never both at once. */
#include "profiler.h"

#define FIRST_VERSION 130200

static atomic_bool classic_in_use, scoped_in_use[SIM_CLIENT_LIMIT];

CUptiResult scope_use_classic(void)
{
    EACH_CLIENT(who)
        if (scoped_in_use[who - clients] || (who->taken && who->allows_others))
            return CUPTI_ERROR_NOT_COMPATIBLE;
    classic_in_use = true;
    return CUPTI_SUCCESS;
}

void scope_leave(const client *who)
{
    client *leaver = &clients[who - clients];
    if (!atomic_exchange(&scoped_in_use[who - clients], false))
        return;
    activity_reset(leaver);
    buffers_abandon(leaver);
    clock_replace(leaver, NULL);
    leaver->user_defined_records = false;
}

void scope_reset(void)
{
    EACH_CLIENT(who)
        scope_leave(who);
    classic_in_use = false;
}

#if SIM_CUDA_MAJOR >= 13
static CUptiResult use_scoped(const client *who)
{
    if (profiler_version() < FIRST_VERSION)
        return CUPTI_ERROR_API_NOT_IMPLEMENTED;
    TRY(check_subscriber(who));
    if (classic_in_use)
        return CUPTI_ERROR_NOT_COMPATIBLE;
    scoped_in_use[who - clients] = true;
    return CUPTI_SUCCESS;
}

/* CUpti_ActivityConfig, up to its list of fields. */
struct config {
    size_t size, selection_size, field_count;
};

CUptiResult cuptiActivityEnable_v2(client *who, CUpti_ActivityKind kind,
                                   const struct config *config)
{
    TRY(use_scoped(who));
    if (who->user_defined_records && (!config || !config->field_count))
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (who->user_defined_records && config->field_count > 1)
        sim_fail("user-defined records with more than their kind are not simulated");
    return activity_switch(who, kind, true);
}

CUptiResult cuptiActivityEnableAndDump_v2(client *who, CUpti_ActivityKind kind,
                                          const struct config *config)
{
    return cuptiActivityEnable_v2(who, kind, config);
}

CUptiResult cuptiActivityDisable_v2(client *who, CUpti_ActivityKind kind, const void *config)
{
    (void)config;
    TRY(use_scoped(who));
    return activity_switch(who, kind, false);
}

CUptiResult cuptiActivityRegisterCallbacks_v2(client *who, scoped_request *request,
                                              scoped_complete *complete)
{
    TRY(use_scoped(who));
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    buffers_register_scoped(who, request, complete);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord_v2(client *who, uint8_t *buffer, size_t used,
                                          CUpti_Activity **record)
{
    return who ? record_next(buffer, used, who->user_defined_records, record)
               : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityGetNumDroppedRecords_v2(client *who, CUcontext context, uint32_t stream,
                                                 size_t *dropped)
{
    (void)context, (void)stream;
    TRY(use_scoped(who));
    return buffers_count_dropped(who, dropped);
}

CUptiResult cuptiActivitySetAttribute_v2(client *who, int attribute, size_t *size, void *value)
{
    TRY(use_scoped(who));
    return attribute_set(who, attribute, size, value);
}

CUptiResult cuptiActivityGetAttribute_v2(client *who, int attribute, size_t *size, void *value)
{
    TRY(use_scoped(who));
    return attribute_get(attribute, size, value);
}

CUptiResult cuptiActivityEnableRuntimeApi_v2(client *who, CUpti_CallbackId id, uint8_t enable)
{
    TRY(use_scoped(who));
    return activity_choose_api(who, SIM_RUNTIME, id, enable);
}

CUptiResult cuptiActivityEnableDriverApi_v2(client *who, CUpti_CallbackId id, uint8_t enable)
{
    TRY(use_scoped(who));
    return activity_choose_api(who, SIM_DRIVER, id, enable);
}

CUptiResult cuptiActivityPushExternalCorrelationId_v2(client *who,
                                                      CUpti_ExternalCorrelationKind kind,
                                                      uint64_t id)
{
    TRY(use_scoped(who));
    return activity_push_id(who, kind, id);
}

CUptiResult cuptiActivityPopExternalCorrelationId_v2(client *who,
                                                     CUpti_ExternalCorrelationKind kind,
                                                     uint64_t *id)
{
    TRY(use_scoped(who));
    return activity_pop_id(who, kind, id);
}

CUptiResult cuptiGetTimestamp_v2(client *who, uint64_t *timestamp)
{
    TRY(use_scoped(who));
    if (!timestamp)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *timestamp = clock_host_time(who);
    return CUPTI_SUCCESS;
}
#endif
