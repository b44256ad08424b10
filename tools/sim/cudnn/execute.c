/* Runs a plan on a stream, or writes it into a CUDA graph. */
#include <stdio.h>

#include "descriptor.h"
#include "library.h"

struct execution {
    struct sim_work work;
    void *workspace;
    bool compiled;
};

static cudnnStatus_t prepare(const char *function, cudnnHandle_t handle,
                             cudnnBackendDescriptor_t executionPlan,
                             cudnnBackendDescriptor_t variantPack, struct execution *execution)
{
    const struct object *plan =
        finalized_object(executionPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    const struct object *pack =
        finalized_object(variantPack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    if (!handle || !plan || !pack)
        return refuse(CUDNN_STATUS_BAD_PARAM, "a handle, a plan and a variant pack are needed");
    execution->workspace = (void *)integer_at(pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, 0, 0);
    if (!execution->workspace && engine_workspace(plan->engine, &plan->problem) > 0)
        return refuse(CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the plan needs a workspace");
    execution->compiled = plan->engine->technique == COMPILED;
    execution->work = engine_work(plan->engine, &plan->problem);
    snprintf(execution->work.origin, sizeof execution->work.origin, "%s engine=%d op=%s", function,
             plan->engine->index, operation_name(plan->problem.operation));
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    struct execution execution = {0};
    cudnnStatus_t status = prepare(__func__, handle, executionPlan, variantPack, &execution);
    return status == CUDNN_STATUS_SUCCESS ? submit(handle, &execution.work, execution.workspace)
                                          : status;
}

/* Only compiled engines can write into a graph, as their behaviour note says. */
static cudnnStatus_t check_graph(const struct execution *execution, CUgraph graph,
                                 size_t expected_nodes)
{
    if (!execution->compiled)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED_CUDA_GRAPH_NATIVE_API,
                      "the engine cannot write a graph");
    size_t nodes;
    if (cuGraphGetNodes(graph, NULL, &nodes) != CUDA_SUCCESS || nodes != expected_nodes)
        return refuse(CUDNN_STATUS_BAD_PARAM_CUDA_GRAPH_MISMATCH, "the graph holds other nodes");
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendPopulateCudaGraph(cudnnHandle_t handle,
                                            cudnnBackendDescriptor_t executionPlan,
                                            cudnnBackendDescriptor_t variantPack, cudaGraph_t graph)
{
    struct execution execution = {0};
    cudnnStatus_t status = prepare(__func__, handle, executionPlan, variantPack, &execution);
    if (status == CUDNN_STATUS_SUCCESS)
        status = check_graph(&execution, graph, 0);
    return status == CUDNN_STATUS_SUCCESS
               ? status_of(sim_work_populate_graph(&execution.work, graph))
               : status;
}

cudnnStatus_t cudnnBackendUpdateCudaGraph(cudnnHandle_t handle,
                                          cudnnBackendDescriptor_t executionPlan,
                                          cudnnBackendDescriptor_t variantPack, cudaGraph_t graph)
{
    struct execution execution = {0};
    cudnnStatus_t status = prepare(__func__, handle, executionPlan, variantPack, &execution);
    if (status == CUDNN_STATUS_SUCCESS)
        status = check_graph(&execution, graph, execution.work.kernel_count);
    return status == CUDNN_STATUS_SUCCESS ? status_of(sim_work_update_graph(&execution.work, graph))
                                          : status;
}
