/* Error names, and the driver's error log. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "sim_names.h"

extern const struct sim_name driver_errors[];

struct CUlogsCallbackEntry_st {
    CUlogsCallback function;
    void *data;
};

static struct sim_list listeners;

CUresult cuGetErrorName(CUresult error, const char **pStr)
{
    *pStr = sim_name_of(driver_errors, error);
    return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = sim_error_text(error);
    return *pStr ? CUDA_SUCCESS : cuGetErrorName(error, pStr);
}

CUresult logged(CUresult error, const char *reason)
{
    for (size_t i = 0; i < listeners.count; i++) {
        CUlogsCallbackHandle listener = listeners.items[i];
        char message[256];
        snprintf(message, sizeof message, "%s: returning %d (%s) from %s", reason, error,
                 sim_name_of(driver_errors, error), current_caller().api);
        listener->function(listener->data, CU_LOG_LEVEL_ERROR, message, strlen(message));
    }
    return error;
}

CUresult sim_cuLogsRegisterCallback(CUlogsCallback function, void *data,
                                    CUlogsCallbackHandle *handle)
{
    if (!function)
        return CUDA_ERROR_INVALID_VALUE;
    CUlogsCallbackHandle listener = sim_alloc(sizeof *listener);
    *listener = (struct CUlogsCallbackEntry_st){function, data};
    sim_list_add(&listeners, listener);
    if (handle)
        *handle = listener;
    return CUDA_SUCCESS;
}

CUresult sim_cuLogsUnregisterCallback(CUlogsCallbackHandle handle)
{
    if (!sim_list_contains(&listeners, handle))
        return CUDA_ERROR_INVALID_VALUE;
    sim_list_remove(&listeners, handle);
    free(handle);
    return CUDA_SUCCESS;
}
