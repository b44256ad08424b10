/* The names of the enumerators that the stand-in knows. */
#include "names.h"

#include <string.h>

#include "sim_fail.h"

struct name {
    int value;
    const char *text;
};

#define NAME(constant)      \
    {                       \
        constant, #constant \
    }

static const struct name statuses[] = {NAME(CUDNN_STATUS_SUCCESS),
                                       NAME(CUDNN_STATUS_NOT_INITIALIZED),
                                       NAME(CUDNN_STATUS_BAD_PARAM),
                                       NAME(CUDNN_STATUS_BAD_PARAM_NULL_POINTER),
                                       NAME(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED),
                                       NAME(CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT),
                                       NAME(CUDNN_STATUS_BAD_PARAM_ATTRIBUTE_TYPE),
                                       NAME(CUDNN_STATUS_BAD_PARAM_CUDA_GRAPH_MISMATCH),
                                       NAME(CUDNN_STATUS_NOT_SUPPORTED),
                                       NAME(CUDNN_STATUS_NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API),
                                       NAME(CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER),
                                       {0}};

static const struct name data_types[] = {
    NAME(CUDNN_DATA_FLOAT),    NAME(CUDNN_DATA_DOUBLE),   NAME(CUDNN_DATA_HALF),
    NAME(CUDNN_DATA_INT8),     NAME(CUDNN_DATA_INT32),    NAME(CUDNN_DATA_UINT8),
    NAME(CUDNN_DATA_BFLOAT16), NAME(CUDNN_DATA_INT64),    NAME(CUDNN_DATA_BOOLEAN),
    NAME(CUDNN_DATA_FP8_E4M3), NAME(CUDNN_DATA_FP8_E5M2), {0}};

static const struct name convolution_modes[] = {
    NAME(CUDNN_CONVOLUTION), NAME(CUDNN_CROSS_CORRELATION), {0}};

static const struct name pointwise_modes[] = {
    NAME(CUDNN_POINTWISE_ADD),           NAME(CUDNN_POINTWISE_MUL),
    NAME(CUDNN_POINTWISE_MIN),           NAME(CUDNN_POINTWISE_MAX),
    NAME(CUDNN_POINTWISE_DIV),           NAME(CUDNN_POINTWISE_SUB),
    NAME(CUDNN_POINTWISE_ABS),           NAME(CUDNN_POINTWISE_EXP),
    NAME(CUDNN_POINTWISE_LOG),           NAME(CUDNN_POINTWISE_NEG),
    NAME(CUDNN_POINTWISE_IDENTITY),      NAME(CUDNN_POINTWISE_RECIPROCAL),
    NAME(CUDNN_POINTWISE_RELU_FWD),      NAME(CUDNN_POINTWISE_TANH_FWD),
    NAME(CUDNN_POINTWISE_SIGMOID_FWD),   NAME(CUDNN_POINTWISE_GELU_FWD),
    NAME(CUDNN_POINTWISE_CMP_EQ),        NAME(CUDNN_POINTWISE_CMP_NEQ),
    NAME(CUDNN_POINTWISE_CMP_GT),        NAME(CUDNN_POINTWISE_CMP_GE),
    NAME(CUDNN_POINTWISE_CMP_LT),        NAME(CUDNN_POINTWISE_CMP_LE),
    NAME(CUDNN_POINTWISE_LOGICAL_AND),   NAME(CUDNN_POINTWISE_LOGICAL_OR),
    NAME(CUDNN_POINTWISE_LOGICAL_NOT),   NAME(CUDNN_POINTWISE_GEN_INDEX),
    NAME(CUDNN_POINTWISE_BINARY_SELECT), {0}};

static const struct name reductions[] = {NAME(CUDNN_REDUCE_TENSOR_ADD),
                                         NAME(CUDNN_REDUCE_TENSOR_MAX),
                                         NAME(CUDNN_REDUCE_TENSOR_AMAX),
                                         {0}};

static const struct name reorderings[] = {
    NAME(CUDNN_TENSOR_REORDERING_NONE), NAME(CUDNN_TENSOR_REORDERING_F16x16), {0}};

static const struct name knob_types[] = {
    NAME(CUDNN_KNOB_TYPE_SPLIT_K),    NAME(CUDNN_KNOB_TYPE_TILE_SIZE),
    NAME(CUDNN_KNOB_TYPE_KBLOCK),     NAME(CUDNN_KNOB_TYPE_TILEK),
    NAME(CUDNN_KNOB_TYPE_STAGES),     NAME(CUDNN_KNOB_TYPE_IDX_MODE),
    NAME(CUDNN_KNOB_TYPE_SPECFILT),   NAME(CUDNN_KNOB_TYPE_KERNEL_CFG),
    NAME(CUDNN_KNOB_TYPE_WORKSPACE),  NAME(CUDNN_KNOB_TYPE_TILE_CGA_M),
    NAME(CUDNN_KNOB_TYPE_TILE_CGA_N), {0}};

static const struct name operation_types[] = {
    NAME(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR),
    NAME(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR),
    {0}};

static const struct {
    const char *what;
    const struct name *names;
} enumerations[] = {
    [DATA_TYPES] = {"data type", data_types},
    [CONVOLUTION_MODES] = {"convolution mode", convolution_modes},
    [POINTWISE_MODES] = {"pointwise mode", pointwise_modes},
    [REDUCTIONS] = {"reduction", reductions},
    [REORDERINGS] = {"tensor reordering", reorderings},
    [KNOB_TYPES] = {"knob", knob_types},
    [OPERATION_TYPES] = {"operation", operation_types},
};

static const char *find(const struct name *name, int64_t value)
{
    while (name->text && name->value != value)
        name++;
    return name->text;
}

const char *name_of(enum enumeration enumeration, int64_t value)
{
    const char *text = find(enumerations[enumeration].names, value);
    if (!text)
        sim_fail("cuDNN's %s %lld is not simulated", enumerations[enumeration].what,
                 (long long)value);
    return text;
}

int value_of(enum enumeration enumeration, const char *name)
{
    for (const struct name *known = enumerations[enumeration].names; name && known->text; known++)
        if (strcmp(known->text, name) == 0)
            return known->value;
    return -1;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    const char *text = find(statuses, status);
    return text ? text : "CUDNN_UNKNOWN_STATUS";
}
