/* cuDNN's version, handles and error reporting. */
#include "library.h"

#include <stdio.h>
#include <stdlib.h>

#include "sim_switches.h"
#include "simgpu.h"

static _Thread_local const char *last_error;

int library_version(void)
{
    return (int)sim_switch_number(SIMGPU_CUDNN_VERSION);
}

cudnnStatus_t refuse(cudnnStatus_t status, const char *reason)
{
    last_error = reason;
    return status;
}

cudnnStatus_t status_of(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return CUDNN_STATUS_SUCCESS;
    return refuse(CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER, "a driver call failed");
}

cudnnStatus_t submit(cudnnHandle_t handle, const struct sim_work *work, void *workspace)
{
    if (!handle)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the handle is null");
    return status_of(sim_work_submit(work, handle->stream, workspace));
}

size_t cudnnGetVersion(void)
{
    return library_version();
}

size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

/* The real ones load a part of cuDNN each, and here there are no parts. */
cudnnStatus_t cudnnGraphVersionCheck(void)
{
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnOpsVersionCheck(void) __attribute__((alias("cudnnGraphVersionCheck")));
cudnnStatus_t cudnnCnnVersionCheck(void) __attribute__((alias("cudnnGraphVersionCheck")));
cudnnStatus_t cudnnAdvVersionCheck(void) __attribute__((alias("cudnnGraphVersionCheck")));

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    int version = library_version();
    int parts[] = {version / 10000, version / 100 % 100, version % 100};
    if ((size_t)type >= COUNT_OF(parts) || !value)
        return refuse(CUDNN_STATUS_BAD_PARAM, "no such property");
    *value = parts[type];
    return CUDNN_STATUS_SUCCESS;
}

/* Reading the message clears it. */
void cudnnGetLastErrorString(char *message, size_t max_size)
{
    snprintf(message, max_size, "%s", last_error ? last_error : "");
    last_error = NULL;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    if (simgpu_ensure_context() != CUDA_SUCCESS)
        return refuse(CUDNN_STATUS_NOT_INITIALIZED, "there is no device");
    *handle = sim_alloc(sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId)
{
    if (!handle)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the handle is null");
    handle->stream = streamId;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *streamId)
{
    if (!handle)
        return refuse(CUDNN_STATUS_BAD_PARAM, "the handle is null");
    *streamId = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}
