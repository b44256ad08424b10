/* The one subscriber and its callbacks. No lock is taken: all that they read is atomic. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "profiler.h"
#include "sim_base.h"
#include "sim_names.h"
#include "sim_switches.h"

extern const struct sim_name driver_callbacks[], runtime_callbacks[];

/* The function is stored last and cleared first, so whoever sees it sees its data. */
static struct CUpti_Subscriber_st {
    atomic_bool taken;
    void *_Atomic data;
    _Atomic CUpti_CallbackFunc function;
} only;

static _Thread_local int resource_depth;

/* This CUPTI knows only the IDs of its own release, though the driver may be newer. */
static CUpti_CallbackId id_count(CUpti_CallbackDomain domain)
{
    switch (domain) {
    case CUPTI_CB_DOMAIN_DRIVER_API:
        return CUPTI_DRIVER_TRACE_CBID_SIZE;
    case CUPTI_CB_DOMAIN_RUNTIME_API:
        return CUPTI_RUNTIME_TRACE_CBID_SIZE;
    case CUPTI_CB_DOMAIN_RESOURCE:
        return CUPTI_CBID_RESOURCE_SIZE;
    case CUPTI_CB_DOMAIN_SYNCHRONIZE:
        return CUPTI_CBID_SYNCHRONIZE_SIZE;
    case CUPTI_CB_DOMAIN_NVTX:
        return CUPTI_CBID_NVTX_SIZE;
    case CUPTI_CB_DOMAIN_STATE:
        return CUPTI_CBID_STATE_SIZE;
    default:
        return 0;
    }
}

bool is_api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return (domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API) &&
           id < id_count(domain);
}

static bool deliver(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc function = only.function;
    if (!function || !has_interest(domain, id, WANTS_CALLBACK))
        return false;
    function(only.data, domain, id, data);
    return true;
}

static const char *public_name(const char *name, CUpti_CallbackId id)
{
    if (!sim_switch_matches(SIMGPU_FUTURE_API, name))
        return name;
    char renamed[32];
    snprintf(renamed, sizeof renamed, "futureCall%u", id);
    return sim_intern(renamed);
}

static bool deliver_api(struct sim_call *call, CUpti_ApiCallbackSite site)
{
    CUpti_CallbackDomain domain = (CUpti_CallbackDomain)call->api->domain;
    if (!has_interest(domain, call->api->callback_id, WANTS_CALLBACK))
        return false;
    struct sim_identity identity;
    CUcontext context = simgpu_current_context(&identity);
    CUpti_CallbackData data = {
        .callbackSite = site,
        .functionName = public_name(call->api->name, call->api->callback_id),
        .functionParams = call->params,
        .functionReturnValue = call->result,
        .symbolName = call->symbol,
        .context = context,
        .contextUid = identity.context_id,
        .correlationData = &call->correlation_data,
        .correlationId = call->correlation,
    };
    return deliver(domain, call->api->callback_id, &data);
}

void callbacks_enter(struct sim_call *call)
{
    call->announced = !call->internal && deliver_api(call, CUPTI_API_ENTER);
}

void callbacks_exit(struct sim_call *call)
{
    if (call->announced)
        deliver_api(call, CUPTI_API_EXIT);
}

void callbacks_resource(uint32_t id, const void *data)
{
    resource_depth++;
    deliver(CUPTI_CB_DOMAIN_RESOURCE, id, data);
    resource_depth--;
}

bool inside_resource_callback(void)
{
    return resource_depth;
}

void callbacks_fatal_error(void)
{
    CUpti_StateData data = {.notification = {CUPTI_ERROR_UNKNOWN, "simulated fatal error"}};
    deliver(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
}

static void enable_domain(bool enable, CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId id = 0; id < id_count(domain); id++)
        set_interest(domain, id, WANTS_CALLBACK, enable);
}

static void enable_all_domains(bool enable)
{
    for (CUpti_CallbackDomain domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        enable_domain(enable, domain);
}

void callbacks_reset(void)
{
    only.function = NULL;
    enable_all_domains(false);
    only.taken = false;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    TRY(profiler_start());
    if (!subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (atomic_exchange(&only.taken, true))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    only.data = userdata;
    only.function = callback;
    *subscriber = &only;
    return CUPTI_SUCCESS;
}

#if SIM_CUDA_MAJOR >= 13
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams)
{
    (void)pParams;
    return cuptiSubscribe(subscriber, callback, userdata);
}
#endif

static CUptiResult check_subscriber(CUpti_SubscriberHandle subscriber)
{
    TRY(profiler_start());
    return subscriber == &only && only.taken ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    TRY(check_subscriber(subscriber));
    callbacks_reset();
    simgpu_restart_correlation();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(check_subscriber(subscriber));
    if (cbid >= id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    set_interest(domain, cbid, WANTS_CALLBACK, enable);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscriber,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(check_subscriber(subscriber));
    if (!enable || cbid >= id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *enable = has_interest(domain, cbid, WANTS_CALLBACK);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    TRY(check_subscriber(subscriber));
    if (!id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    enable_domain(enable, domain);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    TRY(check_subscriber(subscriber));
    enable_all_domains(enable);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
    if (!name)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = NULL;
    if (!is_api_callback(domain, cbid))
        return CUPTI_ERROR_INVALID_PARAMETER;
    bool driver = domain == CUPTI_CB_DOMAIN_DRIVER_API;
    const char *enumerator = sim_name_of(driver ? driver_callbacks : runtime_callbacks, cbid);
    if (!enumerator)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *name = public_name(strstr(enumerator, "_CBID_") + strlen("_CBID_"), cbid);
    return CUPTI_SUCCESS;
}
