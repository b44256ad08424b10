/* Subscribers and their callbacks. Those take no lock: all that they read is atomic. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "profiler.h"
#include "sim_base.h"
#include "sim_names.h"
#include "sim_switches.h"

extern const struct sim_name driver_callbacks[], runtime_callbacks[];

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

static bool deliver(const client *who, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const void *data)
{
    CUpti_CallbackFunc function = who->function;
    if (!function || !has_interest(who, domain, id, WANTS_CALLBACK))
        return false;
    function(who->data, domain, id, data);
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

static bool deliver_api(const client *who, struct sim_call *call, CUpti_ApiCallbackSite site)
{
    CUpti_CallbackDomain domain = (CUpti_CallbackDomain)call->api->domain;
    if (!has_interest(who, domain, call->api->callback_id, WANTS_CALLBACK))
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
        .correlationData = &call->correlation_data[who - clients],
        .correlationId = call->correlation,
    };
    return deliver(who, domain, call->api->callback_id, &data);
}

void callbacks_enter(struct sim_call *call)
{
    EACH_CLIENT(who)
        if (!call->internal && deliver_api(who, call, CUPTI_API_ENTER))
            call->announced |= interest_bit(who, WANTS_CALLBACK);
}

void callbacks_exit(struct sim_call *call)
{
    EACH_CLIENT(who)
        if (call->announced & interest_bit(who, WANTS_CALLBACK))
            deliver_api(who, call, CUPTI_API_EXIT);
}

void callbacks_resource(uint32_t id, const void *data)
{
    resource_depth++;
    EACH_CLIENT(who)
        deliver(who, CUPTI_CB_DOMAIN_RESOURCE, id, data);
    resource_depth--;
}

bool inside_resource_callback(void)
{
    return resource_depth;
}

void callbacks_fatal_error(void)
{
    CUpti_StateData data = {.notification = {CUPTI_ERROR_UNKNOWN, "simulated fatal error"}};
    EACH_CLIENT(who)
        deliver(who, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
}

static void enable_domain(const client *who, bool enable, CUpti_CallbackDomain domain)
{
    for (CUpti_CallbackId id = 0; id < id_count(domain); id++)
        set_interest(who, domain, id, WANTS_CALLBACK, enable);
}

static void enable_all_domains(const client *who, bool enable)
{
    for (CUpti_CallbackDomain domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        enable_domain(who, enable, domain);
}

static void unsubscribe(client *who)
{
    who->function = NULL;
    enable_all_domains(who, false);
    who->taken = false;
}

void callbacks_reset(void)
{
    EACH_CLIENT(who)
        unsubscribe(who);
}

static client *find_room(bool allows_others)
{
    client *room = NULL;
    EACH_CLIENT(who) {
        if (who->taken && !(allows_others && who->allows_others))
            return NULL;
        room = room || who->taken ? room : who;
    }
    return room;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *userdata, bool allows_others)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    TRY(profiler_start());
    if (!subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    client *who = find_room(allows_others);
    if (who) {
        who->allows_others = allows_others;
        who->taken = true;
        who->data = userdata;
        who->function = callback;
        *subscriber = who;
    }
    pthread_mutex_unlock(&lock);
    return who ? CUPTI_SUCCESS : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                           void *userdata)
{
    return subscribe(subscriber, callback, userdata, false);
}

#if SIM_CUDA_MAJOR >= 13
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                              void *userdata, CUpti_SubscriberParams *pParams)
{
    enum {
        FIRST_VERSION_WITH_SEVERAL = 130200,
        FIRST_DRIVER_WITH_SEVERAL = 13030
    };
    /* allowMultipleSubscribers is the byte behind the members that these headers know. */
    bool allows_others = profiler_version() >= FIRST_VERSION_WITH_SEVERAL && pParams &&
                         pParams->structSize > sizeof *pParams && *(uint8_t *)(pParams + 1);
    if (allows_others && sim_switch_number(SIMGPU_DRIVER_VERSION) < FIRST_DRIVER_WITH_SEVERAL) {
        if (sim_switch_number(SIMGPU_OLD_DRIVER_REFUSES_SHARING))
            return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
        allows_others = false;
    }
    return subscribe(subscriber, callback, userdata, allows_others);
}
#endif

CUptiResult check_subscriber(const client *who)
{
    TRY(profiler_start());
    EACH_CLIENT(each)
        if (each == who && who->taken)
            return CUPTI_SUCCESS;
    return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    TRY(check_subscriber(subscriber));
    scope_leave(subscriber);
    unsubscribe(subscriber);
    EACH_CLIENT(who)
        if (who->taken)
            return CUPTI_SUCCESS;
    simgpu_restart_correlation();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(check_subscriber(subscriber));
    if (cbid >= id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    set_interest(subscriber, domain, cbid, WANTS_CALLBACK, enable);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackState(uint32_t *enable, CUpti_SubscriberHandle subscriber,
                                  CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
    TRY(check_subscriber(subscriber));
    if (!enable || cbid >= id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    *enable = has_interest(subscriber, domain, cbid, WANTS_CALLBACK);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain)
{
    TRY(check_subscriber(subscriber));
    if (!id_count(domain))
        return CUPTI_ERROR_INVALID_PARAMETER;
    enable_domain(subscriber, enable, domain);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableAllDomains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    TRY(check_subscriber(subscriber));
    enable_all_domains(subscriber, enable);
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
