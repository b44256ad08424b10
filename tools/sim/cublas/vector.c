/* cuBLAS's operations on vectors, whose time goes to reading memory. */
#include <stdio.h>
#include <string.h>

#include "handle.h"

/* Launches `kernel` over the elements, then `final_kernel`, if any, as a single block. */
static cublasStatus_t sweep(const char *function, cublasHandle_t handle, double elements,
                            size_t width, const char *kernel, const char *final_kernel)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (elements <= 0)
        return CUBLAS_STATUS_SUCCESS;
    struct sim_work work = {0};
    snprintf(work.origin, sizeof work.origin, "%s", function);
    sim_work_add(&work, elements, sim_memory_ns(elements * (double)width), "%s", kernel);
    if (final_kernel)
        sim_work_add(&work, 1, sim_memory_ns(0), "%s", final_kernel);
    return status_of(sim_work_submit(&work, handle->stream, NULL));
}

static cublasStatus_t dot(const char *function, cublasHandle_t handle, int n, size_t width,
                          void *result, size_t result_width)
{
    cublasStatus_t status =
        sweep(function, handle, n, 2 * width, "dot_kernel", "reduce_1Block_kernel");
    if (status != CUBLAS_STATUS_SUCCESS || handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        return status;
    /* A result on the host makes the call wait for the GPU. */
    memset(result, 0, result_width);
    return status_of(cuStreamSynchronize(handle->stream));
}

#define DEFINE_VECTOR_FUNCTIONS(letter, T)                                                        \
    cublasStatus_t cublas##letter##gemv(cublasHandle_t handle, cublasOperation_t trans, int m,    \
                                        int n, const T *alpha, const T *A, int lda, const T *x,   \
                                        int incx, const T *beta, T *y, int incy)                  \
    {                                                                                             \
        return sweep(__func__, handle, (double)m * n, sizeof(T),                                  \
                     trans == CUBLAS_OP_N ? "gemv2N_kernel" : "gemv2T_kernel_val", NULL);         \
    }                                                                                             \
    cublasStatus_t cublas##letter##dot(cublasHandle_t handle, int n, const T *x, int incx,        \
                                       const T *y, int incy, T *result)                           \
    {                                                                                             \
        return dot(__func__, handle, n, sizeof(T), result, sizeof(T));                            \
    }                                                                                             \
    cublasStatus_t cublas##letter##axpy(cublasHandle_t handle, int n, const T *alpha, const T *x, \
                                        int incx, T *y, int incy)                                 \
    {                                                                                             \
        return sweep(__func__, handle, n, 3 * sizeof(T), "axpy_kernel_val", NULL);                \
    }                                                                                             \
    cublasStatus_t cublas##letter##scal(cublasHandle_t handle, int n, const T *alpha, T *x,       \
                                        int incx)                                                 \
    {                                                                                             \
        return sweep(__func__, handle, n, 2 * sizeof(T), "scal_kernel_val", NULL);                \
    }

DEFINE_VECTOR_FUNCTIONS(S, float)
DEFINE_VECTOR_FUNCTIONS(D, double)

cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void *x, cudaDataType xType,
                           int incx, const void *y, cudaDataType yType, int incy, void *result,
                           cudaDataType resultType, cudaDataType executionType)
{
    return dot(__func__, handle, n, element_bytes(xType), result, element_bytes(resultType));
}
