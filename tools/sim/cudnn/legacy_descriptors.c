/* The legacy API's descriptors of tensors, filters, convolutions and activations. */
#include <stdlib.h>

#include "legacy.h"
#include "library.h"

static cudnnStatus_t invalid(void)
{
    return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor is null or its shape invalid");
}

static cudnnStatus_t destroy(void *descriptor)
{
    free(descriptor);
    return CUDNN_STATUS_SUCCESS;
}

/* Without `strides`, the tensor is packed in the given format. */
static cudnnStatus_t set_shape(struct shape *shape, cudnnDataType_t type, int rank, const int *dims,
                               const int *strides, cudnnTensorFormat_t format)
{
    if (rank < 3 || rank > CUDNN_DIM_MAX)
        return invalid();
    struct shape made = {type, rank};
    int64_t stride = 1;
    for (int place = rank - 1; place >= 0; place--) {
        int i = place;
        if (format == CUDNN_TENSOR_NHWC && place > 0)
            i = place == rank - 1 ? 1 : place + 1;
        if (dims[i] < 1)
            return invalid();
        made.dims[i] = dims[i];
        made.strides[i] = strides ? strides[i] : stride;
        stride *= dims[i];
    }
    *shape = made;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensorDesc)
{
    *tensorDesc = sim_alloc(sizeof **tensorDesc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc)
{
    return destroy(tensorDesc);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnTensorFormat_t format, cudnnDataType_t dataType,
                                         int n, int c, int h, int w)
{
    return tensorDesc
               ? set_shape(&tensorDesc->shape, dataType, 4, (int[]){n, c, h, w}, NULL, format)
               : invalid();
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnDataType_t dataType, int nbDims, const int dimA[],
                                         const int strideA[])
{
    return tensorDesc
               ? set_shape(&tensorDesc->shape, dataType, nbDims, dimA, strideA, CUDNN_TENSOR_NCHW)
               : invalid();
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int nbDimsRequested,
                                         cudnnDataType_t *dataType, int *nbDims, int dimA[],
                                         int strideA[])
{
    if (!tensorDesc)
        return invalid();
    *dataType = tensorDesc->shape.type;
    *nbDims = tensorDesc->shape.rank;
    for (int i = 0; i < nbDimsRequested && i < *nbDims; i++) {
        dimA[i] = (int)tensorDesc->shape.dims[i];
        strideA[i] = (int)tensorDesc->shape.strides[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filterDesc)
{
    *filterDesc = sim_alloc(sizeof **filterDesc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc)
{
    return destroy(filterDesc);
}

static cudnnStatus_t set_filter(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                cudnnTensorFormat_t format, int rank, const int *dims)
{
    if (!filter)
        return invalid();
    filter->format = format;
    return set_shape(&filter->shape, type, rank, dims, NULL, format);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w)
{
    return set_filter(filterDesc, dataType, format, 4, (int[]){k, c, h, w});
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc,
                                         cudnnDataType_t dataType, cudnnTensorFormat_t format,
                                         int nbDims, const int filterDimA[])
{
    return set_filter(filterDesc, dataType, format, nbDims, filterDimA);
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, int nbDimsRequested,
                                         cudnnDataType_t *dataType, cudnnTensorFormat_t *format,
                                         int *nbDims, int filterDimA[])
{
    if (!filterDesc)
        return invalid();
    *dataType = filterDesc->shape.type;
    *format = filterDesc->format;
    *nbDims = filterDesc->shape.rank;
    for (int i = 0; i < nbDimsRequested && i < *nbDims; i++)
        filterDimA[i] = (int)filterDesc->shape.dims[i];
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convDesc)
{
    *convDesc = sim_alloc(sizeof **convDesc);
    (*convDesc)->groups = 1;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convDesc)
{
    return destroy(convDesc);
}

static cudnnStatus_t set_convolution(cudnnConvolutionDescriptor_t convolution, int spatial_dims,
                                     const int *pads, const int *strides, const int *dilations,
                                     cudnnConvolutionMode_t mode, cudnnDataType_t compute_type)
{
    if (!convolution || spatial_dims < 1 || spatial_dims > CUDNN_DIM_MAX - 2)
        return invalid();
    for (int i = 0; i < spatial_dims; i++) {
        if (pads[i] < 0 || strides[i] < 1 || dilations[i] < 1)
            return invalid();
        convolution->pads[i] = pads[i];
        convolution->strides[i] = strides[i];
        convolution->dilations[i] = dilations[i];
    }
    convolution->spatial_dims = spatial_dims;
    convolution->mode = mode;
    convolution->compute_type = compute_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convDesc, int pad_h,
                                              int pad_w, int u, int v, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType)
{
    return set_convolution(convDesc, 2, (int[]){pad_h, pad_w}, (int[]){u, v},
                           (int[]){dilation_h, dilation_w}, mode, computeType);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLength, const int padA[],
                                              const int filterStrideA[], const int dilationA[],
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t computeType)
{
    return set_convolution(convDesc, arrayLength, padA, filterStrideA, dilationA, mode,
                           computeType);
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convDesc,
                                              int arrayLengthRequested, int *arrayLength,
                                              int padA[], int strideA[], int dilationA[],
                                              cudnnConvolutionMode_t *mode,
                                              cudnnDataType_t *computeType)
{
    if (!convDesc)
        return invalid();
    if (arrayLengthRequested > CUDNN_DIM_MAX - 2)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "too many dimensions were asked for");
    *arrayLength = convDesc->spatial_dims;
    *mode = convDesc->mode;
    *computeType = convDesc->compute_type;
    for (int i = 0; i < arrayLengthRequested && i < *arrayLength; i++) {
        padA[i] = convDesc->pads[i];
        strideA[i] = convDesc->strides[i];
        dilationA[i] = convDesc->dilations[i];
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t mathType)
{
    if (!convDesc)
        return invalid();
    convDesc->math_type = mathType;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t convDesc,
                                          cudnnMathType_t *mathType)
{
    if (!convDesc)
        return invalid();
    *mathType = convDesc->math_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int groupCount)
{
    if (!convDesc || groupCount < 1)
        return invalid();
    convDesc->groups = groupCount;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convDesc, int *groupCount)
{
    if (!convDesc)
        return invalid();
    *groupCount = convDesc->groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateActivationDescriptor(cudnnActivationDescriptor_t *activationDesc)
{
    *activationDesc = sim_alloc(sizeof **activationDesc);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyActivationDescriptor(cudnnActivationDescriptor_t activationDesc)
{
    return destroy(activationDesc);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t mode,
                                           cudnnNanPropagation_t reluNanOpt, double coef)
{
    if (!activationDesc)
        return invalid();
    *activationDesc = (struct cudnnActivationStruct){mode, reluNanOpt, coef};
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t activationDesc,
                                           cudnnActivationMode_t *mode,
                                           cudnnNanPropagation_t *reluNanOpt, double *coef)
{
    if (!activationDesc)
        return invalid();
    *mode = activationDesc->mode;
    *reluNanOpt = activationDesc->nan_propagation;
    *coef = activationDesc->coefficient;
    return CUDNN_STATUS_SUCCESS;
}
