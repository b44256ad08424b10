/* Works out the kind and size of a problem from its tensors. */
#include "problem.h"

#include <string.h>

#include "names.h"

const char *operation_name(enum operation operation)
{
    static const char *const names[] = {
        [CONV_FWD] = "conv_fwd",
        [CONV_BWD_DATA] = "conv_bwd_data",
        [CONV_BWD_FILTER] = "conv_bwd_filter",
        [ATTENTION_FWD] = "attention_fwd",
        [ATTENTION_BWD] = "attention_bwd",
        [MATMUL] = "matmul",
        [POINTWISE] = "pointwise",
    };
    return names[operation];
}

size_t element_bytes(cudnnDataType_t type)
{
    switch (type) {
    case CUDNN_DATA_DOUBLE:
    case CUDNN_DATA_INT64:
        return 8;
    case CUDNN_DATA_FLOAT:
    case CUDNN_DATA_INT32:
        return 4;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16:
        return 2;
    default:
        return 1;
    }
}

double shape_elements(const struct shape *shape)
{
    double count = 1;
    for (int i = 0; i < shape->rank; i++)
        count *= (double)shape->dims[i];
    return count;
}

struct problem convolution_problem(enum operation operation, const struct shape *x,
                                   const struct shape *w, const struct shape *y, bool dilated)
{
    return (struct problem){
        .operation = operation,
        .type = x->type,
        .flops = 2 * shape_elements(y) * shape_elements(w) / (double)w->dims[0],
        .input_elements = {shape_elements(operation == CONV_BWD_DATA ? y : x),
                           shape_elements(operation == CONV_BWD_FILTER ? y : w)},
        .output_elements = shape_elements((const struct shape *[]){y, x, w}[operation]),
        .spatial_dims = x->rank - 2,
        .channels_last = x->strides[1] == 1,
        .dilated = dilated,
    };
}

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* A tensor that is missing comes back as a single element. */
static struct shape operand(const json_t *graph, const json_t *node, const char *key)
{
    struct shape shape = {.rank = 1, .dims = {1}};
    size_t i;
    const json_t *tensor;
    json_array_foreach(json_object_get(graph, "tensors"), i, tensor) {
        const json_t *dims = json_object_get(tensor, "dim");
        if (strcmp(text_of(tensor, "name"), text_of(node, key)) != 0 || !json_array_size(dims))
            continue;
        shape.type = value_of(DATA_TYPES, text_of(tensor, "dataType"));
        for (shape.rank = 0; shape.rank < CUDNN_DIM_MAX && json_array_get(dims, shape.rank);
             shape.rank++) {
            shape.dims[shape.rank] = json_integer_value(json_array_get(dims, shape.rank));
            shape.strides[shape.rank] =
                json_integer_value(json_array_get(json_object_get(tensor, "stride"), shape.rank));
        }
    }
    return shape;
}

static struct problem convolution_node(const json_t *graph, const json_t *node,
                                       enum operation operation)
{
    struct shape x = operand(graph, node, operation == CONV_BWD_DATA ? "dX" : "X");
    struct shape w = operand(graph, node, operation == CONV_BWD_FILTER ? "dW" : "W");
    struct shape y = operand(graph, node, operation == CONV_FWD ? "Y" : "dY");
    bool dilated = false;
    size_t i;
    const json_t *dilation;
    json_array_foreach(json_object_get(node, "dilation"), i, dilation)
        dilated |= json_integer_value(dilation) > 1;
    return convolution_problem(operation, &x, &w, &y, dilated);
}

static struct problem attention_node(const json_t *graph, const json_t *node)
{
    struct shape q = operand(graph, node, "Q"), o = operand(graph, node, "O");
    double keys = (double)operand(graph, node, "K").dims[2];
    return (struct problem){ATTENTION_FWD, q.type,
                            2 * (shape_elements(&q) + shape_elements(&o)) * keys,
                            .output_elements = shape_elements(&o)};
}

/* Attention that is spelled out in nodes has two matrix products forward, and more backward. */
static void add_product(struct problem *problem, const json_t *graph, const json_t *node)
{
    struct shape a = operand(graph, node, "matA"), c = operand(graph, node, "matC");
    struct shape b = operand(graph, node, "matB");
    if (problem->operation == POINTWISE) {
        problem->operation = MATMUL;
        problem->output_elements = shape_elements(&c);
    } else {
        problem->operation = problem->operation == MATMUL ? ATTENTION_FWD : ATTENTION_BWD;
    }
    /* Independent nodes come in any order, so nothing here may depend on which is first. */
    if (shape_elements(&c) < problem->output_elements)
        problem->output_elements = shape_elements(&c);
    if (element_bytes(b.type) < element_bytes(problem->type))
        problem->type = b.type;
    problem->flops += 2 * shape_elements(&c) * (double)a.dims[a.rank - 1];
}

struct problem graph_problem(const json_t *graph)
{
    const json_t *nodes = json_object_get(graph, "nodes");
    struct shape first_output = operand(graph, json_array_get(nodes, 0), "Y");
    struct problem problem = {POINTWISE, CUDNN_DATA_FLOAT,
                              .output_elements = shape_elements(&first_output)};
    size_t i;
    const json_t *node;
    json_array_foreach(nodes, i, node) {
        switch (value_of(OPERATION_TYPES, text_of(node, "operation"))) {
        case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
            return convolution_node(graph, node, CONV_FWD);
        case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
            return convolution_node(graph, node, CONV_BWD_DATA);
        case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
            return convolution_node(graph, node, CONV_BWD_FILTER);
        case CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR:
            return attention_node(graph, node);
        case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
            add_product(&problem, graph, node);
            break;
        default:
            break;
        }
    }
    return problem;
}
