/* Legacy convolutions: the caller names an algorithm, found by heuristics or by trials. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engines.h"
#include "legacy.h"
#include "library.h"

/* The three passes report on algorithms in structures of one layout. */
typedef cudnnConvolutionFwdAlgoPerf_t rating;
_Static_assert(sizeof(rating) == sizeof(cudnnConvolutionBwdDataAlgoPerf_t) &&
                   sizeof(rating) == sizeof(cudnnConvolutionBwdFilterAlgoPerf_t),
               "one layout");

static const int algorithm_counts[] = {
    [CONV_FWD] = CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
    [CONV_BWD_DATA] = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
    [CONV_BWD_FILTER] = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
};

struct call {
    const char *function;
    cudnnHandle_t handle;
    enum operation operation;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnTensorDescriptor_t y;
    cudnnConvolutionDescriptor_t convolution;
    void *workspace;
    size_t workspace_bytes;
};

static cudnnStatus_t mismatch(void)
{
    return refuse(CUDNN_STATUS_BAD_PARAM, "an argument is null, or the descriptors do not agree");
}

static bool describe(const struct call *call, struct problem *problem)
{
    if (!call->handle || !call->x || !call->w || !call->y || !call->convolution)
        return false;
    const struct shape *x = &call->x->shape, *w = &call->w->shape, *y = &call->y->shape;
    int rank = call->convolution->spatial_dims + 2;
    if (x->rank != rank || w->rank != rank || y->rank != rank || y->dims[1] != w->dims[0] ||
        x->dims[1] != w->dims[1] * call->convolution->groups)
        return false;
    bool dilated = false;
    for (int i = 0; i < call->convolution->spatial_dims; i++)
        dilated |= call->convolution->dilations[i] > 1;
    *problem = convolution_problem(call->operation, x, w, y, dilated);
    return true;
}

static const struct engine *find_algorithm(const struct problem *problem, int index)
{
    const struct engine *algorithm = next_algorithm(problem, NULL);
    while (algorithm && algorithm->index != index)
        algorithm = next_algorithm(problem, algorithm);
    return algorithm;
}

static cudnnStatus_t workspace_size(struct call call, int index, size_t *bytes)
{
    struct problem problem;
    if (!describe(&call, &problem))
        return mismatch();
    const struct engine *algorithm = find_algorithm(&problem, index);
    if (!algorithm)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "the algorithm cannot run this convolution");
    *bytes = engine_workspace(algorithm, &problem);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t convolve(struct call call, int index)
{
    struct problem problem;
    if (!describe(&call, &problem))
        return mismatch();
    const struct engine *algorithm = find_algorithm(&problem, index);
    if (!algorithm)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "the algorithm cannot run this convolution");
    if (engine_workspace(algorithm, &problem) > (call.workspace ? call.workspace_bytes : 0))
        return refuse(CUDNN_STATUS_BAD_PARAM, "the workspace is too small");
    struct sim_work work = engine_work(algorithm, &problem);
    snprintf(work.origin, sizeof work.origin, "%s algo=%d op=%s", call.function, index,
             operation_name(call.operation));
    return submit(call.handle, &work, call.workspace);
}

/* Rates every algorithm: first those that apply, in the order of the heuristics. */
static void rate_all(const struct problem *problem, rating *ratings)
{
    for (const struct engine *algorithm = NULL; (algorithm = next_algorithm(problem, algorithm));)
        *ratings++ = (rating){
            .algo = algorithm->index,
            .time = -1,
            .memory = engine_workspace(algorithm, problem),
            .determinism =
                algorithm->technique == ATOMIC ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
            .mathType = uses_tensor_cores(algorithm) ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH,
        };
    for (int index = 0; index < algorithm_counts[problem->operation]; index++)
        if (!find_algorithm(problem, index))
            *ratings++ = (rating){index, CUDNN_STATUS_NOT_SUPPORTED, -1};
}

static cudnnStatus_t time_trial(struct call call, rating *trial)
{
    CUevent start = NULL, stop = NULL;
    CUstream stream = call.handle->stream;
    bool timed = cuEventCreate(&start, CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
                 cuEventCreate(&stop, CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
                 cuEventRecord(start, stream) == CUDA_SUCCESS &&
                 convolve(call, trial->algo) == CUDNN_STATUS_SUCCESS &&
                 cuEventRecord(stop, stream) == CUDA_SUCCESS &&
                 cuEventSynchronize(stop) == CUDA_SUCCESS &&
                 cuEventElapsedTime(&trial->time, start, stop) == CUDA_SUCCESS;
    if (start)
        cuEventDestroy(start);
    if (stop)
        cuEventDestroy(stop);
    return timed ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER;
}

static cudnnStatus_t trial_in_own_workspace(struct call call, rating *trial)
{
    CUdeviceptr workspace = 0;
    if (trial->memory && cuMemAlloc(&workspace, trial->memory) != CUDA_SUCCESS)
        return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    call.workspace = (void *)workspace;
    call.workspace_bytes = trial->memory;
    cudnnStatus_t status = time_trial(call, trial);
    if (workspace)
        cuMemFree(workspace);
    return status;
}

static cudnnStatus_t trial_in_given_workspace(struct call call, rating *trial)
{
    return trial->memory > call.workspace_bytes
               ? CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED
               : time_trial(call, trial);
}

static int fastest_first(const void *left, const void *right)
{
    const rating *a = left, *b = right;
    int failures = (a->status != CUDNN_STATUS_SUCCESS) - (b->status != CUDNN_STATUS_SUCCESS);
    return failures ? failures : (a->time > b->time) - (a->time < b->time);
}

/* Without a `trial`, the heuristics alone decide. */
static cudnnStatus_t rank(struct call call, cudnnStatus_t (*trial)(struct call, rating *),
                          int wanted, int *count, void *results)
{
    struct problem problem;
    if (!describe(&call, &problem) || wanted < 1 || !count || !results)
        return mismatch();
    rating ratings[CUDNN_CONVOLUTION_FWD_ALGO_COUNT] = {0};
    int total = algorithm_counts[call.operation];
    rate_all(&problem, ratings);
    if (trial) {
        for (int i = 0; i < total && ratings[i].status == CUDNN_STATUS_SUCCESS; i++)
            ratings[i].status = trial(call, &ratings[i]);
        qsort(ratings, total, sizeof(rating), fastest_first);
    }
    *count = wanted < total ? wanted : total;
    memcpy(results, ratings, *count * sizeof(rating));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnFilterDescriptor_t filterDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t destDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_FWD, srcDesc, filterDesc, destDesc, convDesc};
    return rank(call, NULL, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionFwdAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_FWD, xDesc, wDesc, yDesc, convDesc};
    return rank(call, trial_in_own_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t yDesc, void *y, int requestedAlgoCount, int *returnedAlgoCount,
    cudnnConvolutionFwdAlgoPerf_t *perfResults, void *workSpace, size_t workSpaceSizeInBytes)
{
    struct call call = {
        __func__, handle, CONV_FWD, xDesc, wDesc, yDesc, convDesc, workSpace, workSpaceSizeInBytes};
    return rank(call, trial_in_given_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnFilterDescriptor_t wDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t yDesc,
    cudnnConvolutionFwdAlgo_t algo, size_t *sizeInBytes)
{
    struct call call = {__func__, handle, CONV_FWD, xDesc, wDesc, yDesc, convDesc};
    return workspace_size(call, algo, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t xDesc, const void *x,
                                      cudnnFilterDescriptor_t wDesc, const void *w,
                                      cudnnConvolutionDescriptor_t convDesc,
                                      cudnnConvolutionFwdAlgo_t algo, void *workSpace,
                                      size_t workSpaceSizeInBytes, const void *beta,
                                      cudnnTensorDescriptor_t yDesc, void *y)
{
    struct call call = {
        __func__, handle, CONV_FWD, xDesc, wDesc, yDesc, convDesc, workSpace, workSpaceSizeInBytes};
    return convolve(call, algo);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnFilterDescriptor_t wDesc, const void *w, cudnnConvolutionDescriptor_t convDesc,
    cudnnConvolutionFwdAlgo_t algo, void *workSpace, size_t workSpaceSizeInBytes,
    const void *alpha2, cudnnTensorDescriptor_t zDesc, const void *z,
    cudnnTensorDescriptor_t biasDesc, const void *bias, cudnnActivationDescriptor_t activationDesc,
    cudnnTensorDescriptor_t yDesc, void *y)
{
    struct call call = {
        __func__, handle, CONV_FWD, xDesc, wDesc, yDesc, convDesc, workSpace, workSpaceSizeInBytes};
    return convolve(call, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_BWD_DATA, gradDesc, filterDesc, diffDesc, convDesc};
    return rank(call, NULL, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdDataAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_BWD_DATA, dxDesc, wDesc, dyDesc, convDesc};
    return rank(call, trial_in_own_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, const void *w,
    cudnnTensorDescriptor_t dyDesc, const void *dy, cudnnConvolutionDescriptor_t convDesc,
    cudnnTensorDescriptor_t dxDesc, void *dx, int requestedAlgoCount, int *returnedAlgoCount,
    cudnnConvolutionBwdDataAlgoPerf_t *perfResults, void *workSpace, size_t workSpaceSizeInBytes)
{
    struct call call = {__func__, handle,    CONV_BWD_DATA,       dxDesc, wDesc, dyDesc,
                        convDesc, workSpace, workSpaceSizeInBytes};
    return rank(call, trial_in_given_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t wDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnTensorDescriptor_t dxDesc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *sizeInBytes)
{
    struct call call = {__func__, handle, CONV_BWD_DATA, dxDesc, wDesc, dyDesc, convDesc};
    return workspace_size(call, algo, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t wDesc, const void *w,
                                           cudnnTensorDescriptor_t dyDesc, const void *dy,
                                           cudnnConvolutionDescriptor_t convDesc,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workSpace,
                                           size_t workSpaceSizeInBytes, const void *beta,
                                           cudnnTensorDescriptor_t dxDesc, void *dx)
{
    struct call call = {__func__, handle,    CONV_BWD_DATA,       dxDesc, wDesc, dyDesc,
                        convDesc, workSpace, workSpaceSizeInBytes};
    return convolve(call, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t srcDesc, cudnnTensorDescriptor_t diffDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_BWD_FILTER, srcDesc, gradDesc, diffDesc, convDesc};
    return rank(call, NULL, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t dwDesc, int requestedAlgoCount,
    int *returnedAlgoCount, cudnnConvolutionBwdFilterAlgoPerf_t *perfResults)
{
    struct call call = {__func__, handle, CONV_BWD_FILTER, xDesc, dwDesc, dyDesc, convDesc};
    return rank(call, trial_in_own_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, const void *x,
    cudnnTensorDescriptor_t dyDesc, const void *y, cudnnConvolutionDescriptor_t convDesc,
    cudnnFilterDescriptor_t dwDesc, void *dw, int requestedAlgoCount, int *returnedAlgoCount,
    cudnnConvolutionBwdFilterAlgoPerf_t *perfResults, void *workSpace, size_t workSpaceSizeInBytes)
{
    struct call call = {__func__, handle,    CONV_BWD_FILTER,     xDesc, dwDesc, dyDesc,
                        convDesc, workSpace, workSpaceSizeInBytes};
    return rank(call, trial_in_given_workspace, requestedAlgoCount, returnedAlgoCount, perfResults);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t xDesc, cudnnTensorDescriptor_t dyDesc,
    cudnnConvolutionDescriptor_t convDesc, cudnnFilterDescriptor_t gradDesc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *sizeInBytes)
{
    struct call call = {__func__, handle, CONV_BWD_FILTER, xDesc, gradDesc, dyDesc, convDesc};
    return workspace_size(call, algo, sizeInBytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t xDesc, const void *x,
                                             cudnnTensorDescriptor_t dyDesc, const void *dy,
                                             cudnnConvolutionDescriptor_t convDesc,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workSpace,
                                             size_t workSpaceSizeInBytes, const void *beta,
                                             cudnnFilterDescriptor_t dwDesc, void *dw)
{
    struct call call = {__func__, handle,    CONV_BWD_FILTER,     xDesc, dwDesc, dyDesc,
                        convDesc, workSpace, workSpaceSizeInBytes};
    return convolve(call, algo);
}
