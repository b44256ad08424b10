/* cuBLAS's matrix products. */
#include "handle.h"

static cublasStatus_t gemm(const char *function, cublasHandle_t handle, cudaDataType type,
                           cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
                           int batch)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    struct product product = {
        function, type,  transa,
        transb,   m,     n,
        k,        batch, .tf32 = handle->math_mode == CUBLAS_TF32_TENSOR_OP_MATH};
    return product_submit(&product, handle->stream, handle->workspace);
}

/* The three forms that exist for each type of element. */
#define DEFINE_GEMMS(plain, letter, T, type)                                                       \
    cublasStatus_t plain(cublasHandle_t handle, cublasOperation_t transa,                          \
                         cublasOperation_t transb, int m, int n, int k, const T *alpha,            \
                         const T *A, int lda, const T *B, int ldb, const T *beta, T *C, int ldc)   \
    {                                                                                              \
        return gemm(__func__, handle, type, transa, transb, m, n, k, 1);                           \
    }                                                                                              \
    cublasStatus_t cublas##letter##gemmBatched(                                                    \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,   \
        int k, const T *alpha, const T *const Aarray[], int lda, const T *const Barray[], int ldb, \
        const T *beta, T *const Carray[], int ldc, int batchCount)                                 \
    {                                                                                              \
        return gemm(__func__, handle, type, transa, transb, m, n, k, batchCount);                  \
    }                                                                                              \
    cublasStatus_t cublas##letter##gemmStridedBatched(                                             \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,   \
        int k, const T *alpha, const T *A, int lda, long long strideA, const T *B, int ldb,        \
        long long strideB, const T *beta, T *C, int ldc, long long strideC, int batchCount)        \
    {                                                                                              \
        return gemm(__func__, handle, type, transa, transb, m, n, k, batchCount);                  \
    }

DEFINE_GEMMS(cublasSgemm, S, float, CUDA_R_32F)
DEFINE_GEMMS(cublasDgemm, D, double, CUDA_R_64F)
DEFINE_GEMMS(cublasCgemm, C, cuComplex, CUDA_C_32F)
DEFINE_GEMMS(cublasZgemm, Z, cuDoubleComplex, CUDA_C_64F)
/* C has no __half, and the header declares these for C++ only. */
DEFINE_GEMMS(cublasHgemm, H, uint16_t, CUDA_R_16F)

cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t transa,
                             cublasOperation_t transb, int m, int n, int k, const float *alpha,
                             const void *A, cudaDataType Atype, int lda, const void *B,
                             cudaDataType Btype, int ldb, const float *beta, void *C,
                             cudaDataType Ctype, int ldc)
{
    return gemm(__func__, handle, Atype, transa, transb, m, n, k, 1);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                            cublasOperation_t transb, int m, int n, int k, const void *alpha,
                            const void *A, cudaDataType Atype, int lda, const void *B,
                            cudaDataType Btype, int ldb, const void *beta, void *C,
                            cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                            cublasGemmAlgo_t algo)
{
    return gemm(__func__, handle, Atype, transa, transb, m, n, k, 1);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k,
                                          const void *alpha, const void *A, cudaDataType Atype,
                                          int lda, long long strideA, const void *B,
                                          cudaDataType Btype, int ldb, long long strideB,
                                          const void *beta, void *C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount,
                                          cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
    return gemm(__func__, handle, Atype, transa, transb, m, n, k, batchCount);
}
