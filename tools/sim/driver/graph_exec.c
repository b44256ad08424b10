/* Executable graphs: instantiation, update and launch. A replay runs its nodes one at a time. */
#include <stdlib.h>

#include "graph.h"
#include "stream.h"

bool simgpu_identify_exec(CUgraphExec exec, uint32_t *id)
{
    driver_lock();
    bool live = handle_is(exec, HANDLE_EXEC);
    if (live)
        *id = exec->graph->id;
    driver_unlock();
    return live;
}

static bool has_cycle(CUgraph graph)
{
    struct sim_list order = {0};
    bool sorted = graph_sort(graph, &order);
    sim_list_finish(&order);
    return !sorted;
}

CUresult sim_cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    CUcontext context;
    TRY(context_get(&context));
    TRY(handle_check(graph, HANDLE_GRAPH));
    if (!exec || has_cycle(graph))
        return CUDA_ERROR_INVALID_VALUE;
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATE_STARTING, (CUpti_GraphData){.graph = graph});
    CUgraph clone = graph_clone(graph, true);
    *exec = handle_create(HANDLE_EXEC, sizeof **exec);
    **exec = (struct CUgraphExec_st){clone, flags};
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED,
                 (CUpti_GraphData){.graph = graph, .graphExec = *exec});
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphInstantiateWithParams(CUgraphExec *exec, CUgraph graph,
                                          CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    CUresult result = sim_cuGraphInstantiateWithFlags(exec, graph, params->flags);
    params->hErrNode_out = NULL;
    params->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult sim_cuGraphExecGetFlags(CUgraphExec exec, cuuint64_t *flags)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    *flags = exec->flags;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphExecDestroy(CUgraphExec exec)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHEXEC_DESTROY_STARTING,
                 (CUpti_GraphData){.graphExec = exec});
    graph_destroy(exec->graph);
    handle_revoke(exec);
    free(exec);
    return CUDA_SUCCESS;
}

static bool same_dependencies(CUgraphNode node, CUgraphNode source)
{
    if (node->dependencies.count != source->dependencies.count)
        return false;
    for (size_t i = 0; i < node->dependencies.count; i++)
        if (((CUgraphNode)source->dependencies.items[i])->counterpart !=
            node->dependencies.items[i])
            return false;
    return true;
}

/* Pairs each node of `source` with its counterpart in `graph`, in order of creation. */
static CUgraphExecUpdateResultInfo pair_nodes(CUgraph graph, CUgraph source)
{
    if (graph->nodes.count != source->nodes.count)
        return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    for (size_t i = 0; i < source->nodes.count; i++)
        ((CUgraphNode)source->nodes.items[i])->counterpart = graph->nodes.items[i];

    CUgraphExecUpdateResultInfo info = {CU_GRAPH_EXEC_UPDATE_SUCCESS};
    for (size_t i = 0; i < source->nodes.count && !info.result; i++) {
        CUgraphNode from = source->nodes.items[i], node = from->counterpart;
        if (!same_dependencies(node, from))
            info = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, from};
        else if (node->type != from->type)
            info =
                (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, from};
        else if (from->child)
            info = pair_nodes(node->child, from->child);
    }
    return info;
}

static void update_paired_nodes(CUgraphExec exec, CUgraph source)
{
    for (size_t i = 0; i < source->nodes.count; i++) {
        CUgraphNode from = source->nodes.items[i], node = from->counterpart;
        node->task = from->task;
        node->captured_by = from->captured_by;
        if (!sim_switch_number(SIMGPU_STABLE_NODE_IDS)) {
            notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, node);
            node_number(node);
            node_announce_clone(node, from);
        }
        CUpti_GraphData data = {node->graph, .node = node, .nodeType = node->type,
                                .graphExec = exec};
        if (sim_switch_number(SIMGPU_UPDATE_NAMES_SOURCE)) {
            data.originalGraph = source;
            data.originalNode = from;
        }
        notify_graph(CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED, data);
        if (from->child)
            update_paired_nodes(exec, from->child);
    }
}

CUresult sim_cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph source,
                                  CUgraphExecUpdateResultInfo *info)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    TRY(handle_check(source, HANDLE_GRAPH));
    *info = pair_nodes(exec->graph, source);
    if (info->result)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    update_paired_nodes(exec, source);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    TRY(handle_check(node, HANDLE_NODE));
    TRY(handle_check(child, HANDLE_GRAPH));
    CUgraphNode target = graph_find_clone(exec->graph, node);
    if (!target || !target->child || pair_nodes(target->child, child).result)
        return CUDA_ERROR_INVALID_VALUE;
    update_paired_nodes(exec, child);
    return CUDA_SUCCESS;
}

static void enqueue_node(CUgraphNode node, CUstream stream, uint32_t exec_id)
{
    const struct task *task = &node->task;
    bool uses_event = task->kind == TASK_RECORD || task->kind == TASK_WAIT;
    if (uses_event && !handle_is(task->event, HANDLE_EVENT))
        sim_fail("a graph was launched after one of its events was destroyed");
    if (task->kind == TASK_RECORD)
        event_record(task->event, stream);
    else if (task->kind == TASK_WAIT)
        engine_enqueue_wait(stream->queue, task->event->milestone);
    else if (task->kind != TASK_NOTHING && !node->disabled)
        engine_enqueue(stream->queue, task, &(struct replay){exec_id, node->id, node->captured_by});
}

static void enqueue_graph(CUgraph graph, CUstream stream, uint32_t exec_id)
{
    struct sim_list order = {0};
    graph_sort(graph, &order);
    for (size_t i = 0; i < order.count; i++) {
        CUgraphNode node = order.items[i];
        if (node->child)
            enqueue_graph(node->child, stream, exec_id);
        else
            enqueue_node(node, stream, exec_id);
    }
    sim_list_finish(&order);
}

CUresult sim_cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    TRY(handle_check(exec, HANDLE_EXEC));
    TRY(stream_use(&stream));
    return capture_check_not_capturing(stream);
}

CUresult sim_cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    TRY(stream_resolve(&stream));
    TRY(sim_cuGraphUpload(exec, stream));
    stream_prepare(stream);
    struct replay whole = {exec->graph->id};
    engine_enqueue(stream->queue, &(struct task){TASK_GRAPH_START}, &whole);
    enqueue_graph(exec->graph, stream, whole.graph_id);
    engine_enqueue(stream->queue, &(struct task){TASK_GRAPH_END}, &whole);
    return CUDA_SUCCESS;
}
