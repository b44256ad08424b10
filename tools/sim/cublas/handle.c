/* cuBLAS handles and their settings, the library's version and its status names. */
#include "handle.h"

#include <stdlib.h>

#include "simgpu.h"

/* As in the real library, this allocates device memory, so it is refused during a capture. */
cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (simgpu_ensure_context() != CUDA_SUCCESS)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct cublasContext *context = calloc(1, sizeof *context);
    CUdeviceptr workspace;
    if (!context || cuMemAlloc(&workspace, SPLIT_K_WORKSPACE_BYTES) != CUDA_SUCCESS) {
        free(context);
        return CUBLAS_STATUS_ALLOC_FAILED;
    }
    context->workspace = context->own_workspace = (void *)workspace;
    *handle = context;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    cuMemFree((CUdeviceptr)handle->own_workspace);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

/* NVIDIA documents that this also forgets the caller's workspace. */
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = streamId;
    handle->workspace = handle->own_workspace;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *streamId)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *streamId = handle->stream;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                  size_t workspaceSizeInBytes)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->workspace = workspaceSizeInBytes >= SPLIT_K_WORKSPACE_BYTES ? workspace : NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *mode = handle->math_mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->pointer_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *mode = handle->pointer_mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    *version = library_version();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    return library_property(type, value);
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    static const char *const names[] = {
        NAMED(CUBLAS_STATUS_SUCCESS),          NAMED(CUBLAS_STATUS_NOT_INITIALIZED),
        NAMED(CUBLAS_STATUS_ALLOC_FAILED),     NAMED(CUBLAS_STATUS_INVALID_VALUE),
        NAMED(CUBLAS_STATUS_EXECUTION_FAILED), NAMED(CUBLAS_STATUS_NOT_SUPPORTED),
    };
    return (size_t)status < COUNT_OF(names) && names[status] ? names[status] : "<unknown>";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return cublasGetStatusName(status);
}
