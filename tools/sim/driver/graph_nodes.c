/* The explicit node API: adding nodes, and changing them in a graph or an executable graph. */
#include "graph.h"

static CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                    CUgraphNodeType type, const struct task *task)
{
    TRY(graph_check_nodes(graph, dependencies, count));
    if (!node)
        return CUDA_ERROR_INVALID_VALUE;
    *node = node_create(graph, type, task, &(struct sim_list){(void **)dependencies, count});
    return CUDA_SUCCESS;
}

static CUresult add_task(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                         size_t count, const struct task *task)
{
    return add(node, graph, dependencies, count, node_type_for(task), task);
}

CUresult sim_cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph,
                                     const CUgraphNode *dependencies, size_t count,
                                     const CUDA_KERNEL_NODE_PARAMS *params)
{
    struct task task;
    TRY(kernel_task_init(&task, params));
    return add_task(node, graph, dependencies, count, &task);
}

CUresult sim_cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, const CUDA_MEMCPY3D *params, CUcontext context)
{
    struct task task;
    TRY(copy_task_init(&task, params));
    return add_task(node, graph, dependencies, count, &task);
}

CUresult sim_cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, const CUDA_MEMSET_NODE_PARAMS *params,
                                  CUcontext context)
{
    struct task task;
    TRY(fill_task_init(&task, params));
    return add_task(node, graph, dependencies, count, &task);
}

CUresult sim_cuGraphAddHostNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, const CUDA_HOST_NODE_PARAMS *params)
{
    return add_task(node, graph, dependencies, count,
                    &(struct task){TASK_HOST, .host = {params->fn, params->userData}});
}

CUresult sim_cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count)
{
    return add_task(node, graph, dependencies, count, &(struct task){TASK_NOTHING});
}

CUresult sim_cuGraphAddEventRecordNode(CUgraphNode *node, CUgraph graph,
                                       const CUgraphNode *dependencies, size_t count, CUevent event)
{
    TRY(handle_check(event, HANDLE_EVENT));
    return add_task(node, graph, dependencies, count, &(struct task){TASK_RECORD, .event = event});
}

CUresult sim_cuGraphAddEventWaitNode(CUgraphNode *node, CUgraph graph,
                                     const CUgraphNode *dependencies, size_t count, CUevent event)
{
    TRY(handle_check(event, HANDLE_EVENT));
    return add_task(node, graph, dependencies, count, &(struct task){TASK_WAIT, .event = event});
}

CUresult sim_cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph,
                                      const CUgraphNode *dependencies, size_t count, CUgraph child)
{
    TRY(handle_check(child, HANDLE_GRAPH));
    if (child == graph)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(add(node, graph, dependencies, count, CU_GRAPH_NODE_TYPE_GRAPH,
            &(struct task){TASK_NOTHING}));
    (*node)->child = graph_clone_as_child(child);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *params)
{
    TRY(handle_check(node, HANDLE_NODE));
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_ERROR_INVALID_VALUE;
    const struct sim_work *work = &node->task.work;
    *params = (CUDA_KERNEL_NODE_PARAMS){node->task.kernel.function,
                                        work->grid[0],
                                        work->grid[1],
                                        work->grid[2],
                                        work->block[0],
                                        work->block[1],
                                        work->block[2],
                                        work->shared_bytes};
    return CUDA_SUCCESS;
}

/* With an executable graph, changes its clone of the node and leaves the node itself alone. */
static CUresult change(CUgraphExec exec, CUgraphNode node, const struct task *task)
{
    TRY(handle_check(node, HANDLE_NODE));
    CUgraphNode target = exec ? graph_find_clone(exec->graph, node) : node;
    if (!target || target->type != node_type_for(task))
        return CUDA_ERROR_INVALID_VALUE;
    target->task = *task;
    target->captured_by = current_caller();
    if (exec)
        notify_graph(CUPTI_CBID_RESOURCE_GRAPH_NODE_SET_PARAMS,
                     (CUpti_GraphData){.graph = target->graph,
                                       .node = target,
                                       .nodeType = target->type,
                                       .graphExec = exec});
    return CUDA_SUCCESS;
}

static CUresult change_in_exec(CUgraphExec exec, CUgraphNode node, const struct task *task)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    return change(exec, node, task);
}

CUresult sim_cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *params)
{
    struct task task;
    TRY(kernel_task_init(&task, params));
    return change(NULL, node, &task);
}

CUresult sim_cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *params)
{
    struct task task;
    TRY(copy_task_init(&task, params));
    return change(NULL, node, &task);
}

CUresult sim_cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *params)
{
    struct task task;
    TRY(fill_task_init(&task, params));
    return change(NULL, node, &task);
}

CUresult sim_cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                               const CUDA_KERNEL_NODE_PARAMS *params)
{
    struct task task;
    TRY(kernel_task_init(&task, params));
    return change_in_exec(exec, node, &task);
}

CUresult sim_cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMCPY3D *params, CUcontext context)
{
    struct task task;
    TRY(copy_task_init(&task, params));
    return change_in_exec(exec, node, &task);
}

CUresult sim_cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                            const CUDA_MEMSET_NODE_PARAMS *params,
                                            CUcontext context)
{
    struct task task;
    TRY(fill_task_init(&task, params));
    return change_in_exec(exec, node, &task);
}

CUresult sim_cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    TRY(handle_check(node, HANDLE_NODE));
    CUgraphNode target = graph_find_clone(exec->graph, node);
    if (!target || target->task.kind > TASK_FILL)
        return CUDA_ERROR_INVALID_VALUE;
    target->disabled = !enabled;
    return CUDA_SUCCESS;
}
