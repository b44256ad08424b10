/* What the descriptors of cuDNN's legacy API point to. */
#pragma once

#include "problem.h"

struct cudnnTensorStruct {
    struct shape shape;
};

struct cudnnFilterStruct {
    struct shape shape;
    cudnnTensorFormat_t format;
};

struct cudnnConvolutionStruct {
    int spatial_dims;
    int pads[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX], dilations[CUDNN_DIM_MAX];
    cudnnConvolutionMode_t mode;
    cudnnDataType_t compute_type;
    cudnnMathType_t math_type;
    int groups;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nan_propagation;
    double coefficient;
};
