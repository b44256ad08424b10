#include "recorder/hooks/cupti_guest.h"

#include <errno.h>

#include "recorder/hooks/binding.h"
#include "recorder/hooks/cupti_activity.h"
#include "recorder/hooks/cupti_calls.h"
#include "recorder/hooks/cupti_library.h"
#include "recorder/hooks/gpu_records.h"
#include "recorder/hot.h"
#include "recorder/lifecycle.h"

enum {
    DOMAIN_LIMIT = 8,
    CALLBACK_ID_LIMIT = 2048,
    KIND_LIMIT = 128
};

/* Sequentially consistent throughout: none of this is on a hot path but the first, and the guest
 * may call from any thread. */
HOT_DATA static _Atomic(CUpti_CallbackFunc) guest_callback;
static struct {
    _Atomic(void *) user_data;
    _Atomic bool wanted[DOMAIN_LIMIT][CALLBACK_ID_LIMIT];

    _Atomic bool has_records;
    _Atomic bool kinds[KIND_LIMIT];
    _Atomic bool has_used_kinds;
    _Atomic(CUpti_BuffersCallbackRequestFunc) give_buffer;
    _Atomic(CUpti_BuffersCallbackCompleteFunc) take_buffer;
    _Atomic(CUpti_TimestampCallbackFunc) clock;
} guest;

HOT void cupti_guest_forward(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc callback = guest_callback;
    if (UNLIKELY(callback) && (unsigned)domain < DOMAIN_LIMIT && id < CALLBACK_ID_LIMIT &&
        guest.wanted[domain][id])
        callback(guest.user_data, domain, id, data);
}

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *user_data)
{
    if (!subscriber)
        return CUPTI_ERROR_INVALID_PARAMETER;
    if (guest_callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    guest.user_data = user_data;
    guest_callback = callback;
    *subscriber = cupti.subscriber;
    return CUPTI_SUCCESS;
}

/* The options only name the subscribers to each other. */
static CUptiResult subscribe_with_options(CUpti_SubscriberHandle *subscriber,
                                          CUpti_CallbackFunc callback, void *user_data,
                                          void *options)
{
    (void)options;
    return subscribe(subscriber, callback, user_data);
}

/* We need the resource and state callbacks, which are rare, so those are never switched off. */
static CUptiResult enable_callback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                   CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    bool is_api = domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API;
    bool ours = is_api ? cupti_calls_wants(domain, id)
                       : domain == CUPTI_CB_DOMAIN_RESOURCE || domain == CUPTI_CB_DOMAIN_STATE;
    CUptiResult result = cupti.EnableCallback(enable || ours, subscriber, domain, id);
    if (result == CUPTI_SUCCESS && (unsigned)domain < DOMAIN_LIMIT && id < CALLBACK_ID_LIMIT)
        guest.wanted[domain][id] = enable;
    return result;
}

static CUptiResult enable_domain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                 CUpti_CallbackDomain domain)
{
    if ((unsigned)domain >= DOMAIN_LIMIT)
        return cupti.EnableDomain(enable, subscriber, domain);
    CUptiResult result = enable ? cupti.EnableDomain(enable, subscriber, domain) : CUPTI_SUCCESS;
    for (CUpti_CallbackId id = 0; id < CALLBACK_ID_LIMIT && result == CUPTI_SUCCESS; id++) {
        if (!enable && guest.wanted[domain][id])
            enable_callback(false, subscriber, domain, id);
        guest.wanted[domain][id] = enable;
    }
    return result;
}

static CUptiResult enable_all_domains(uint32_t enable, CUpti_SubscriberHandle subscriber)
{
    for (CUpti_CallbackDomain domain = 1; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        enable_domain(enable, subscriber, domain);
    return CUPTI_SUCCESS;
}

static CUptiResult unsubscribe(CUpti_SubscriberHandle subscriber)
{
    guest_callback = NULL;
    return enable_all_domains(false, subscriber);
}

/* A guest that registered its buffers and clock once expects them to be there every time. */
static void lend_records(void)
{
    if (atomic_exchange(&guest.has_records, true))
        return;
    cupti_activity_lend();
    if (guest.give_buffer)
        gpu_records_divert(guest.give_buffer, guest.take_buffer);
    if (guest.clock)
        cupti.ActivityRegisterTimestampCallback(guest.clock);
}

static void reclaim_records_if_idle(void)
{
    for (size_t kind = 0; kind < KIND_LIMIT; kind++)
        if (guest.kinds[kind])
            return;
    if (atomic_exchange(&guest.has_used_kinds, false) &&
        atomic_exchange(&guest.has_records, false)) {
        gpu_records_end_diversion();
        cupti_activity_reclaim(guest.clock != NULL);
    }
}

static CUptiResult register_buffers(CUpti_BuffersCallbackRequestFunc give,
                                    CUpti_BuffersCallbackCompleteFunc take)
{
    if (!give || !take)
        return CUPTI_ERROR_INVALID_PARAMETER;
    lend_records();
    guest.take_buffer = take;
    guest.give_buffer = give;
    gpu_records_divert(give, take);
    return cupti.ActivityRegisterCallbacks(gpu_records_give_buffer, gpu_records_take_buffer);
}

static CUptiResult register_clock(CUpti_TimestampCallbackFunc clock)
{
    lend_records();
    guest.clock = clock;
    return cupti.ActivityRegisterTimestampCallback(clock);
}

static CUptiResult enable_kind(CUpti_ActivityKind kind)
{
    lend_records();
    CUptiResult result = cupti.ActivityEnable(kind);
    guest.has_used_kinds = true;
    if (result == CUPTI_SUCCESS && (unsigned)kind < KIND_LIMIT)
        guest.kinds[kind] = true;
    return result;
}

static CUptiResult disable_kind(CUpti_ActivityKind kind)
{
    if ((unsigned)kind < KIND_LIMIT)
        guest.kinds[kind] = false;
    return guest.has_records ? cupti.ActivityDisable(kind) : CUPTI_SUCCESS;
}

static CUptiResult flush_all(uint32_t flags)
{
    if (!guest.has_records)
        return CUPTI_SUCCESS;
    CUptiResult result = cupti.ActivityFlushAll(flags);
    if (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
        reclaim_records_if_idle();
    return result;
}

/* The real one would end our subscription too, and it has crashed jobs that use graphs. */
static CUptiResult finalize(void)
{
    for (size_t kind = 0; kind < KIND_LIMIT; kind++)
        if (guest.kinds[kind])
            disable_kind(kind);
    flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return unsubscribe(cupti.subscriber);
}

/* Whether the guest is calling the CUPTI that we are subscribed to. It stays so until the process
 * ends, since the guest may hold our subscriber's handle. */
static bool is_shared(const void *function)
{
    int saved_errno = errno;
    recorder_ensure_started();
    bool shared =
        cupti.subscriber && binding_sibling(function, "cuptiSubscribe") == cupti.Subscribe;
    errno = saved_errno;
    return shared;
}

/* A forked child gets no further: it may have inherited CUPTI's locks from one of our threads. */
#define GUEST_WRAPPER(symbol, major, replacement, declared, passed)                           \
    EXPORTED CUptiResult wrap_##major##_##symbol declared                                     \
    {                                                                                         \
        static struct binding binding = {#symbol, "libcupti.so." #major};                     \
        __typeof__(wrap_##major##_##symbol) *real = binding_resolve(&binding, CALLER);        \
        if (!real)                                                                            \
            return CUPTI_ERROR_NOT_INITIALIZED;                                               \
        if (!is_shared(real))                                                                 \
            return real passed;                                                               \
        return recorder_is_forked_child() ? CUPTI_ERROR_NOT_INITIALIZED : replacement passed; \
    }                                                                                         \
    EXPORT_VERSION(wrap_##major##_##symbol, #symbol, "libcupti.so." #major);

#define GUEST(symbol, ...) \
    GUEST_WRAPPER(symbol, 12, __VA_ARGS__) GUEST_WRAPPER(symbol, 13, __VA_ARGS__)

/* clang-format off */
GUEST(cuptiSubscribe, subscribe,
      (CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *user_data),
      (subscriber, callback, user_data))
GUEST_WRAPPER(cuptiSubscribe_v2, 13, subscribe_with_options,
      (CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback, void *user_data, void *options),
      (subscriber, callback, user_data, options))
GUEST(cuptiUnsubscribe, unsubscribe, (CUpti_SubscriberHandle subscriber), (subscriber))
GUEST(cuptiEnableCallback, enable_callback,
      (uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain, CUpti_CallbackId id),
      (enable, subscriber, domain, id))
GUEST(cuptiEnableDomain, enable_domain,
      (uint32_t enable, CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain),
      (enable, subscriber, domain))
GUEST(cuptiEnableAllDomains, enable_all_domains,
      (uint32_t enable, CUpti_SubscriberHandle subscriber), (enable, subscriber))
GUEST(cuptiActivityRegisterCallbacks, register_buffers,
      (CUpti_BuffersCallbackRequestFunc give, CUpti_BuffersCallbackCompleteFunc take), (give, take))
GUEST(cuptiActivityRegisterTimestampCallback, register_clock, (CUpti_TimestampCallbackFunc clock), (clock))
GUEST(cuptiActivityEnable, enable_kind, (CUpti_ActivityKind kind), (kind))
GUEST(cuptiActivityDisable, disable_kind, (CUpti_ActivityKind kind), (kind))
GUEST(cuptiActivityFlushAll, flush_all, (uint32_t flags), (flags))
GUEST(cuptiFinalize, finalize, (void), ())
/* clang-format on */
