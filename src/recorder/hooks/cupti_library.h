/* Finds and loads the libcupti that suits the process. */
#pragma once

#include <cupti.h>

#include "base/error.h"

#define CUPTI_FUNCTIONS(X)               \
    X(GetVersion)                        \
    X(GetResultString)                   \
    X(GetTimestamp)                      \
    X(GetCallbackName)                   \
    X(GetGraphNodeId)                    \
    X(Subscribe)                         \
    X(EnableDomain)                      \
    X(EnableCallback)                    \
    X(ActivityRegisterCallbacks)         \
    X(ActivityRegisterTimestampCallback) \
    X(ActivityEnable)                    \
    X(ActivityDisable)                   \
    X(ActivityFlushAll)                  \
    X(ActivityGetNextRecord)             \
    X(ActivityGetNumDroppedRecords)

struct cupti_library {
    void *handle;
    CUpti_SubscriberHandle subscriber; /* NULL until we have subscribed */
#define DECLARE(name) __typeof__(cupti##name) *name;
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* Written once, before recording begins. */
extern struct cupti_library cupti;

bool cupti_library_load(struct error *error);
const char *cupti_result_name(CUptiResult result);
