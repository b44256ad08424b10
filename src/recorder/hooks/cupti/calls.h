/* Turns CUPTI's API callbacks into calls, or merges them into the call that is already open. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* Enables every runtime and driver callback but the harmless ones. */
CUptiResult cupti_calls_enable(void);
bool cupti_calls_wants(CUpti_CallbackDomain domain, CUpti_CallbackId id);
void cupti_calls_on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const CUpti_CallbackData *data);
