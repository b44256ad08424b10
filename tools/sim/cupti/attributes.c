/* Activity attributes, and the classic calls that set one each. */
#include <string.h>

#include "profiler.h"

/* Those that all subscribers share, and those that have no effect here. */
static _Atomic size_t values[ATTRIBUTE_COUNT] = {
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE] = 3200000,
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT] = 250,
    [CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_PRE_ALLOCATE_VALUE] = 3,
    [CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER] = SIM_CUDA_MAJOR >= 13,
};

size_t attribute_value(int attribute)
{
    return values[attribute];
}

static bool is_valid(int attribute, const size_t *size, const void *value)
{
    return (unsigned)attribute < ATTRIBUTE_COUNT && size && value && *size <= sizeof(size_t);
}

CUptiResult attribute_set(client *who, int attribute, const size_t *size, const void *value)
{
    size_t number = 0;
    if (!is_valid(attribute, size, value))
        return CUPTI_ERROR_INVALID_PARAMETER;
    memcpy(&number, value, *size);
    if (attribute == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER && number != values[attribute])
        EACH_CLIENT(each)
            if (activity_is_on(each))
                sim_fail("per-thread buffers were switched during tracing, which is undefined");
    if (attribute == ATTRIBUTE_USER_DEFINED_RECORDS && activity_is_on(who))
        return CUPTI_ERROR_INVALID_OPERATION;

    if (attribute == ATTRIBUTE_USER_DEFINED_RECORDS)
        who->user_defined_records = number;
    else if (attribute == ATTRIBUTE_THREAD_ID_TYPE)
        who->thread_id_type = number;
    else if (attribute == ATTRIBUTE_TIMESTAMP_CALLBACK)
        clock_replace(who, (CUpti_TimestampCallbackFunc)number);
    values[attribute] = number;
    return CUPTI_SUCCESS;
}

CUptiResult attribute_get(int attribute, const size_t *size, void *value)
{
    if (!is_valid(attribute, size, value))
        return CUPTI_ERROR_INVALID_PARAMETER;
    memcpy(value, &(size_t){values[attribute]}, *size);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    TRY(scope_use_classic());
    return attribute_set(clients, attr, valueSize, value);
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    TRY(scope_use_classic());
    return attribute_get(attr, valueSize, value);
}

#if SIM_CUDA_MAJOR >= 13
CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t enable)
{
    (void)enable;
    TRY(profiler_start());
    return scope_use_classic();
}
#endif

CUptiResult cuptiActivityEnableLatencyTimestamps(uint8_t enable)
{
    (void)enable;
    TRY(profiler_start());
    return scope_use_classic();
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    if (type >= CUPTI_ACTIVITY_THREAD_ID_TYPE_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    TRY(scope_use_classic());
    clients->thread_id_type = type;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetThreadIdType(CUpti_ActivityThreadIdType *type)
{
    TRY(scope_use_classic());
    *type = clients->thread_id_type;
    return CUPTI_SUCCESS;
}
