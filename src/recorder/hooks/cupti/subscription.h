/* Our subscription, and the activity calls in the form that goes with it.
 *
 * From CUPTI 13.3 those calls name their subscriber, and a process cannot mix them with the classic
 * ones. We take the newer form where there is one, since a classic client can be served through it
 * and not the other way round. */
#pragma once

#include "recorder/hooks/cupti/library.h"

typedef void request_handler(uint8_t **bytes, size_t *size, size_t *max_records);
typedef void complete_handler(uint8_t *bytes, size_t used);

/* Sets cupti.subscriber. */
CUptiResult subscription_open(CUpti_CallbackFunc callback);
bool subscription_is_scoped(void);
/* Whether CUPTI serves other subscribers beside us. */
bool subscription_allows_others(void);
CUptiResult subscription_add_other(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                   void *data, struct subscriber_options *options);
CUptiResult subscription_remove_other(CUpti_SubscriberHandle subscriber);
/* Whether it serves any now. A flush is theirs as much as ours. */
bool subscription_has_others(void);

CUptiResult subscription_register(request_handler *request, complete_handler *complete);
CUptiResult subscription_switch_kind(CUpti_ActivityKind kind, bool on);
CUptiResult subscription_set_attribute(int attribute, size_t size, void *value);
CUptiResult subscription_get_attribute(int attribute, size_t *size, void *value);
CUptiResult subscription_timestamp(uint64_t *time);
/* Since the last call. */
size_t subscription_dropped_records(void);
/* The record after `previous`, or the first if that is NULL. NULL at the end. */
CUpti_Activity *subscription_next_record(uint8_t *bytes, size_t used, CUpti_Activity *previous);
