/* The life of graphs and nodes, with the resource callbacks that tell of it, and their queries. */
#include "graph.h"

#include <stdlib.h>
#include <sys/param.h>

void notify_graph(CUpti_CallbackIdResource id, CUpti_GraphData data)
{
    struct sim_identity identity;
    notify_resource(
        id, (CUpti_ResourceData){simgpu_current_context(&identity), .resourceDescriptor = &data});
}

void notify_node(CUpti_CallbackIdResource id, CUgraphNode node)
{
    notify_graph(id, (CUpti_GraphData){.graph = node->graph, .node = node, .nodeType = node->type});
}

static CUgraph graph_create_quietly(void)
{
    static uint32_t last_id;
    CUgraph graph = handle_create(HANDLE_GRAPH, sizeof *graph);
    graph->id = ++last_id;
    return graph;
}

CUgraph graph_create(void)
{
    CUgraph graph = graph_create_quietly();
    notify_graph(CUPTI_CBID_RESOURCE_GRAPH_CREATED, (CUpti_GraphData){.graph = graph});
    return graph;
}

static void node_destroy(CUgraphNode node)
{
    notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, node);
    if (node->child)
        graph_destroy(node->child);
    sim_list_finish(&node->dependencies);
    handle_revoke(node);
    free(node);
}

void graph_destroy(CUgraph graph)
{
    notify_graph(CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING, (CUpti_GraphData){.graph = graph});
    for (size_t i = 0; i < graph->nodes.count; i++)
        node_destroy(graph->nodes.items[i]);
    sim_list_finish(&graph->nodes);
    handle_revoke(graph);
    free(graph);
}

void node_number(CUgraphNode node)
{
    node->id = (uint64_t)node->graph->id << 32 | node->graph->nodes_numbered++;
}

static CUgraphNode node_create_quietly(CUgraph graph, CUgraphNodeType type, const struct task *task)
{
    CUgraphNode node = handle_create(HANDLE_NODE, sizeof *node);
    node->graph = graph;
    node->type = type;
    node->task = *task;
    node_number(node);
    sim_list_add(&graph->nodes, node);
    return node;
}

static void announce_dependency(CUgraphNode node, CUgraphNode dependency)
{
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED,
                 (CUpti_GraphData){.graph = node->graph, .node = node, .dependency = dependency});
}

CUgraphNode node_create(CUgraph graph, CUgraphNodeType type, const struct task *task,
                        const struct sim_list *dependencies)
{
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATE_STARTING,
                 (CUpti_GraphData){.graph = graph, .nodeType = type});
    CUgraphNode node = node_create_quietly(graph, type, task);
    node->captured_by = current_caller();
    sim_list_assign(&node->dependencies, dependencies);
    notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node);
    for (size_t i = 0; i < node->dependencies.count; i++)
        announce_dependency(node, node->dependencies.items[i]);
    return node;
}

CUgraphNodeType node_type_for(const struct task *task)
{
    switch (task->kind) {
    case TASK_KERNEL:
        return CU_GRAPH_NODE_TYPE_KERNEL;
    case TASK_COPY:
        return CU_GRAPH_NODE_TYPE_MEMCPY;
    case TASK_FILL:
        return CU_GRAPH_NODE_TYPE_MEMSET;
    case TASK_HOST:
        return CU_GRAPH_NODE_TYPE_HOST;
    case TASK_RECORD:
        return CU_GRAPH_NODE_TYPE_EVENT_RECORD;
    case TASK_WAIT:
        return CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    case TASK_WRITE_VALUE:
    case TASK_WAIT_VALUE:
        return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    default:
        return CU_GRAPH_NODE_TYPE_EMPTY;
    }
}

void node_announce_clone(CUgraphNode node, CUgraphNode original)
{
    notify_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node);
    notify_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                 (CUpti_GraphData){node->graph, original->graph, node, original, node->type});
}

CUgraph graph_clone(CUgraph original, bool announce)
{
    CUgraph clone = announce ? graph_create() : graph_create_quietly();
    for (size_t i = 0; i < original->nodes.count; i++) {
        CUgraphNode from = original->nodes.items[i];
        CUgraphNode node = node_create_quietly(clone, from->type, &from->task);
        node->original_id = from->id;
        node->captured_by = from->captured_by;
        from->counterpart = node;
        if (announce)
            node_announce_clone(node, from);
        if (from->child)
            node->child = graph_clone_as_child(from->child);
    }
    for (size_t i = 0; i < original->nodes.count; i++) {
        CUgraphNode from = original->nodes.items[i];
        for (size_t j = 0; j < from->dependencies.count; j++)
            sim_list_add(&from->counterpart->dependencies,
                         ((CUgraphNode)from->dependencies.items[j])->counterpart);
    }
    if (announce)
        notify_graph(CUPTI_CBID_RESOURCE_GRAPH_CLONED, (CUpti_GraphData){clone, original});
    return clone;
}

CUgraph graph_clone_as_child(CUgraph original)
{
    return graph_clone(original, sim_switch_number(SIMGPU_CHILD_CLONE_CALLBACKS));
}

CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    TRY(handle_check(graph, HANDLE_GRAPH));
    for (size_t i = 0; i < count; i++)
        if (!nodes || !handle_is(nodes[i], HANDLE_NODE) || nodes[i]->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

static void clear_marks(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        ((CUgraphNode)graph->nodes.items[i])->marked = false;
}

void graph_mark_ancestors(CUgraph graph, const struct sim_list *tips)
{
    clear_marks(graph);
    struct sim_list unvisited = {0};
    sim_list_assign(&unvisited, tips);
    while (unvisited.count) {
        CUgraphNode node = unvisited.items[--unvisited.count];
        for (size_t i = 0; !node->marked && i < node->dependencies.count; i++)
            sim_list_add(&unvisited, node->dependencies.items[i]);
        node->marked = true;
    }
    sim_list_finish(&unvisited);
}

static bool all_marked(const struct sim_list *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (!((CUgraphNode)nodes->items[i])->marked)
            return false;
    return true;
}

/* One pass is enough unless an edge was added that points backwards. */
bool graph_sort(CUgraph graph, struct sim_list *order)
{
    clear_marks(graph);
    while (order->count < graph->nodes.count) {
        size_t placed = order->count;
        for (size_t i = 0; i < graph->nodes.count; i++) {
            CUgraphNode node = graph->nodes.items[i];
            if (!node->marked && all_marked(&node->dependencies)) {
                node->marked = true;
                sim_list_add(order, node);
            }
        }
        if (order->count == placed)
            return false;
    }
    return true;
}

CUgraphNode graph_find_clone(CUgraph clone, CUgraphNode original)
{
    for (size_t i = 0; i < clone->nodes.count; i++) {
        CUgraphNode node = clone->nodes.items[i];
        if (node->original_id == original->id)
            return node;
        CUgraphNode nested = node->child ? graph_find_clone(node->child, original) : NULL;
        if (nested)
            return nested;
    }
    return NULL;
}

bool simgpu_identify_graph(CUgraph graph, uint32_t *id)
{
    driver_lock();
    bool live = handle_is(graph, HANDLE_GRAPH);
    if (live)
        *id = graph->id;
    driver_unlock();
    return live;
}

bool simgpu_identify_node(CUgraphNode node, uint64_t *id)
{
    driver_lock();
    bool live = handle_is(node, HANDLE_NODE);
    if (live)
        *id = node->id;
    driver_unlock();
    return live;
}

CUresult sim_cuGraphCreate(CUgraph *graph, unsigned flags)
{
    if (!graph || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *graph = graph_create();
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphDestroy(CUgraph graph)
{
    TRY(handle_check(graph, HANDLE_GRAPH));
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphClone(CUgraph *clone, CUgraph original)
{
    TRY(handle_check(original, HANDLE_GRAPH));
    *clone = graph_clone(original, true);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    TRY(handle_check(original, HANDLE_NODE));
    TRY(handle_check(clone, HANDLE_GRAPH));
    *node = graph_find_clone(clone, original);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_cuGraphDestroyNode(CUgraphNode node)
{
    TRY(handle_check(node, HANDLE_NODE));
    struct sim_list *nodes = &node->graph->nodes;
    sim_list_remove(nodes, node);
    for (size_t i = 0; i < nodes->count; i++)
        sim_list_remove(&((CUgraphNode)nodes->items[i])->dependencies, node);
    node_destroy(node);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from,
                                       const CUgraphNode *to, const CUgraphEdgeData *edges,
                                       size_t count)
{
    TRY(graph_check_nodes(graph, from, count));
    TRY(graph_check_nodes(graph, to, count));
    for (size_t i = 0; i < count; i++) {
        if (from[i] == to[i] || sim_list_contains(&to[i]->dependencies, from[i]))
            return CUDA_ERROR_INVALID_VALUE;
        sim_list_add(&to[i]->dependencies, from[i]);
        announce_dependency(to[i], from[i]);
    }
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                    size_t count)
{
    return sim_cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}

/* With no array, gives the count. Otherwise fills it, and pads it with NULL. */
static void copy_out(const struct sim_list *list, CUgraphNode *nodes, size_t *count)
{
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < list->count ? list->items[i] : NULL;
    *count = nodes ? MIN(*count, list->count) : list->count;
}

CUresult sim_cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    TRY(handle_check(graph, HANDLE_GRAPH));
    copy_out(&graph->nodes, nodes, count);
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *dependencies,
                                           CUgraphEdgeData *edges, size_t *count)
{
    TRY(handle_check(node, HANDLE_NODE));
    copy_out(&node->dependencies, dependencies, count);
    for (size_t i = 0; edges && dependencies && i < *count; i++)
        edges[i] = (CUgraphEdgeData){0};
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *dependencies, size_t *count)
{
    return sim_cuGraphNodeGetDependencies_v2(node, dependencies, NULL, count);
}

CUresult sim_cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    TRY(handle_check(node, HANDLE_NODE));
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult sim_cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child)
{
    TRY(handle_check(node, HANDLE_NODE));
    *child = node->child;
    return *child ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
