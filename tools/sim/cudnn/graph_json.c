/* Writes an operation graph as real cuDNN does: tensors by ascending ID, then nodes. */
#include <stdlib.h>

#include "json.h"
#include "names.h"

#define OPERAND(attribute, key)               \
    {                                         \
        CUDNN_ATTR_OPERATION_##attribute, key \
    }

/* No two kinds of operation share an attribute, so one table serves for all. */
static const struct {
    cudnnBackendAttributeName_t attribute;
    const char *key;
} operands[] = {
    OPERAND(CONVOLUTION_FORWARD_X, "X"),
    OPERAND(CONVOLUTION_FORWARD_W, "W"),
    OPERAND(CONVOLUTION_FORWARD_Y, "Y"),
    OPERAND(CONVOLUTION_BWD_DATA_DX, "dX"),
    OPERAND(CONVOLUTION_BWD_DATA_W, "W"),
    OPERAND(CONVOLUTION_BWD_DATA_DY, "dY"),
    OPERAND(CONVOLUTION_BWD_FILTER_X, "X"),
    OPERAND(CONVOLUTION_BWD_FILTER_DW, "dW"),
    OPERAND(CONVOLUTION_BWD_FILTER_DY, "dY"),
    OPERAND(POINTWISE_XDESC, "X"),
    OPERAND(POINTWISE_YDESC, "Y"),
    OPERAND(POINTWISE_BDESC, "B"),
    OPERAND(POINTWISE_TDESC, "T"),
    OPERAND(MATMUL_ADESC, "matA"),
    OPERAND(MATMUL_BDESC, "matB"),
    OPERAND(MATMUL_CDESC, "matC"),
    OPERAND(MATMUL_GEMM_M_OVERRIDE_DESC, "mOverride"),
    OPERAND(MATMUL_GEMM_N_OVERRIDE_DESC, "nOverride"),
    OPERAND(MATMUL_GEMM_K_OVERRIDE_DESC, "kOverride"),
    OPERAND(REDUCTION_XDESC, "X"),
    OPERAND(REDUCTION_YDESC, "Y"),
    OPERAND(RESHAPE_XDESC, "X"),
    OPERAND(RESHAPE_YDESC, "Y"),
    OPERAND(RNG_YDESC, "Y"),
    OPERAND(RNG_SEED, "seedTensor"),
    OPERAND(RNG_OFFSET_DESC, "offset"),
    OPERAND(SDPA_FWD_QDESC, "Q"),
    OPERAND(SDPA_FWD_KDESC, "K"),
    OPERAND(SDPA_FWD_VDESC, "V"),
    OPERAND(SDPA_FWD_ODESC, "O"),
    OPERAND(SDPA_FWD_STATSDESC, "stats"),
    OPERAND(SDPA_FWD_SCALEDESC, "scale"),
    OPERAND(SDPA_FWD_SEQ_LEN_QDESC, "seqLenQ"),
    OPERAND(SDPA_FWD_SEQ_LEN_KVDESC, "seqLenKV"),
};

#define CONVOLUTION(pass)                                    \
    {                                                        \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_CONV_DESC, \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_ALPHA, \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_BETA   \
    }

static const struct convolution_attributes {
    cudnnBackendAttributeName_t geometry, alpha, beta;
} convolutions[] = {CONVOLUTION(FORWARD), CONVOLUTION(BWD_DATA), CONVOLUTION(BWD_FILTER)};

static json_t *integers(const struct object *object, cudnnBackendAttributeName_t name)
{
    json_t *array = json_array();
    for (int64_t i = 0; i < count_of(object, name); i++)
        json_array_append_new(array, json_integer(integer_at(object, name, i, 0)));
    return array;
}

static const char *enumerator(const struct object *object, cudnnBackendAttributeName_t name,
                              enum enumeration enumeration)
{
    return name_of(enumeration, integer_at(object, name, 0, 0));
}

static json_t *tensor_name(const struct object *tensor)
{
    return json_sprintf("%lld", (long long)integer_at(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, 0, 0));
}

static json_t *tensor_json(const struct object *tensor)
{
    return json_pack(
        "{so ss so so sb sb sI sI sI ss}", "name", tensor_name(tensor), "dataType",
        enumerator(tensor, CUDNN_ATTR_TENSOR_DATA_TYPE, DATA_TYPES), "dim",
        integers(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS), "stride",
        integers(tensor, CUDNN_ATTR_TENSOR_STRIDES), "isVirtual",
        (int)integer_at(tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL, 0, 0), "isByValue",
        (int)integer_at(tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE, 0, 0), "vectCount",
        (json_int_t)integer_at(tensor, CUDNN_ATTR_TENSOR_VECTOR_COUNT, 0, 1), "vectDim",
        (json_int_t)integer_at(tensor, CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, 0, -1),
        "ptrAlignment", (json_int_t)integer_at(tensor, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0, 0),
        "reordering", enumerator(tensor, CUDNN_ATTR_TENSOR_REORDERING_MODE, REORDERINGS));
}

static void list_tensor(json_t *tensors, const struct object *tensor)
{
    int64_t id = integer_at(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID, 0, 0);
    size_t place;
    const json_t *listed;
    json_array_foreach(tensors, place, listed) {
        int64_t other = strtoll(json_string_value(json_object_get(listed, "name")), NULL, 10);
        if (other == id)
            return;
        if (other > id)
            break;
    }
    json_array_insert_new(tensors, place, tensor_json(tensor));
}

static json_t *convolution_json(const struct object *operation,
                                const struct convolution_attributes *names)
{
    const struct object *geometry = object_at(operation, names->geometry, 0);
    return json_pack("{ss ss sf sf so so so}", "mode",
                     enumerator(geometry, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CONVOLUTION_MODES),
                     "mathPrec", enumerator(geometry, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, DATA_TYPES),
                     "alpha", real_of(operation, names->alpha, 1), "beta",
                     real_of(operation, names->beta, 0), "pad",
                     integers(geometry, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS), "stride",
                     integers(geometry, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES), "dilation",
                     integers(geometry, CUDNN_ATTR_CONVOLUTION_DILATIONS));
}

/* The members of a node between its kind and its operands. */
static json_t *settings_json(const struct object *operation)
{
    for (size_t i = 0; i < COUNT_OF(convolutions); i++)
        if (count_of(operation, convolutions[i].geometry))
            return convolution_json(operation, &convolutions[i]);
    const struct object *part =
        object_at(operation, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 0);
    if (part)
        return json_pack("{ss ss sf sf}", "pointwiseMode",
                         enumerator(part, CUDNN_ATTR_POINTWISE_MODE, POINTWISE_MODES), "mathPrec",
                         enumerator(part, CUDNN_ATTR_POINTWISE_MATH_PREC, DATA_TYPES), "alpha1",
                         real_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1), "alpha2",
                         real_of(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1));
    part = object_at(operation, CUDNN_ATTR_OPERATION_MATMUL_DESC, 0);
    if (part)
        return json_pack("{ss}", "mathPrec",
                         enumerator(part, CUDNN_ATTR_MATMUL_COMP_TYPE, DATA_TYPES));
    part = object_at(operation, CUDNN_ATTR_OPERATION_REDUCTION_DESC, 0);
    if (part)
        return json_pack("{ss ss}", "reductionOp",
                         enumerator(part, CUDNN_ATTR_REDUCTION_OPERATOR, REDUCTIONS), "mathPrec",
                         enumerator(part, CUDNN_ATTR_REDUCTION_COMP_TYPE, DATA_TYPES));
    return json_object();
}

static json_t *node_json(const struct object *operation, json_t *tensors)
{
    json_t *node = json_pack("{ss}", "operation", name_of(OPERATION_TYPES, operation->type));
    json_object_update_new(node, settings_json(operation));
    int64_t channels[2] = {1, 1};
    for (size_t i = 0, found = 0; i < COUNT_OF(operands); i++) {
        const struct object *tensor = object_at(operation, operands[i].attribute, 0);
        if (!tensor)
            continue;
        list_tensor(tensors, tensor);
        json_object_set_new(node, operands[i].key, tensor_name(tensor));
        if (found < COUNT_OF(channels))
            channels[found++] = integer_at(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, 1, 1);
    }
    /* A convolution's first operands are x and w, and w has the channels of one group. */
    if (json_object_get(node, "dilation") && channels[0] > channels[1])
        json_object_set_new(node, "groupCount", json_integer(channels[0] / channels[1]));
    return node;
}

static bool feeds(const json_t *producer, json_t *consumer)
{
    const json_t *output = json_object_get(producer, "matC");
    if (!output)
        output = json_object_get(producer, "Y");
    const char *key;
    json_t *value;
    json_object_foreach(consumer, key, value)
        if (producer != consumer && json_equal(value, output))
            return true;
    return false;
}

static bool awaits_input(json_t *node, const json_t *pending)
{
    size_t i;
    const json_t *other;
    json_array_foreach(pending, i, other)
        if (feeds(other, node))
            return true;
    return false;
}

/* Callers give nodes in any order, and cuDNN lists each after those that feed it. */
static json_t *in_order_of_flow(json_t *pending)
{
    json_t *sorted = json_array();
    for (size_t count; (count = json_array_size(pending)) > 0;) {
        size_t ready = 0;
        while (ready < count - 1 && awaits_input(json_array_get(pending, ready), pending))
            ready++;
        json_array_append(sorted, json_array_get(pending, ready));
        json_array_remove(pending, ready);
    }
    json_decref(pending);
    return sorted;
}

static const char *finalize_mode(enum operation operation, size_t node_count)
{
    static const char *const modes[][2] = {
        [CONV_FWD] = {"CONV_FORWARD", "CONV_ADD_BIAS_ACT"},
        [CONV_BWD_DATA] = {"CONV_BWD_DATA", "GENERIC_CONV_FUSION"},
        [CONV_BWD_FILTER] = {"CONV_BWD_FILTER", "GENERIC_CONV_FUSION"},
        [ATTENTION_FWD] = {"UNIFIED_SDPA_FWD", "FMHA_FLASH_ATTENTION"},
        [ATTENTION_BWD] = {"UNIFIED_SDPA_BWD", "FMHA_FLASH_ATTENTION"},
        [MATMUL] = {"BLAS_MATMUL", "GENERIC_MATMUL_FUSION"},
        [POINTWISE] = {"GENERIC_POINTWISE_FUSION", "GENERIC_POINTWISE_FUSION"},
    };
    return modes[operation][node_count > 1];
}

json_t *graph_json(const struct object *graph)
{
    json_t *tensors = json_array(), *nodes = json_array();
    const struct object *operation;
    for (int64_t i = 0; (operation = object_at(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, i)); i++)
        json_array_append_new(nodes, node_json(operation, tensors));
    nodes = in_order_of_flow(nodes);
    json_t *json = json_pack("{sn so so}", "finalizeMode", "tensors", tensors, "nodes", nodes);
    const char *mode = finalize_mode(graph_problem(json).operation, json_array_size(nodes));
    json_object_set_new(json, "finalizeMode", json_string(mode));
    return json;
}
