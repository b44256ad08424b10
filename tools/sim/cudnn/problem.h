/* What the choice of engine and its speed depend on, for plans and legacy calls alike. */
#pragma once

#include <cudnn.h>
#include <jansson.h>
#include <stdbool.h>

enum operation {
    CONV_FWD,
    CONV_BWD_DATA,
    CONV_BWD_FILTER,
    ATTENTION_FWD,
    ATTENTION_BWD,
    MATMUL,
    POINTWISE,
};

struct shape {
    cudnnDataType_t type;
    int rank;
    int64_t dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

struct problem {
    enum operation operation;
    cudnnDataType_t type;
    double flops;
    double input_elements[2], output_elements;
    /* Of convolutions. */
    int spatial_dims;
    bool channels_last, dilated;
};

/* As in the ledger: "conv_fwd". */
const char *operation_name(enum operation operation);
size_t element_bytes(cudnnDataType_t type);
double shape_elements(const struct shape *shape);

/* Gradients take the place of x, w and y in a backward convolution. */
struct problem convolution_problem(enum operation operation, const struct shape *x,
                                   const struct shape *w, const struct shape *y, bool dilated);

/* Takes the "operationGraph" member of a plan's JSON. */
struct problem graph_problem(const json_t *graph);
