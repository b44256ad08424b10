#include "recorder/hooks/graph_nodes.h"

#include <pthread.h>

#include "base/memory.h"
#include "recorder/hooks/cupti_library.h"
#include "recorder/thread.h"

/* Building a graph is not the steady state, so a lock will do. No CUPTI call is made under it. */
static struct {
    pthread_mutex_t lock;
    struct map by_id; /* struct node_record */
} nodes = {PTHREAD_MUTEX_INITIALIZER};

void graph_nodes_enable(void)
{
    static const CUpti_CallbackId wanted[] = {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                                              CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                                              CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE, wanted[i]);
}

static uint64_t id_of(CUgraphNode node)
{
    uint64_t id;
    return node && cupti.GetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id | NODE_ID_FLAG : 0;
}

static void define(struct thread *thread, uint64_t id, struct node_record origin)
{
    struct node_record *node = map_get_pointer(&nodes.by_id, id);
    if (!node) {
        node = memory_zeroed(sizeof *node);
        if (!node || !map_put_pointer(&nodes.by_id, id, node)) {
            free(node);
            return;
        }
    }
    *node = origin;
    node->id = id;
    node->since = clock_now();
    thread_send(thread, &RECORD_OF(RECORD_NODE, *node, NULL, 0));
}

/* Cloning and instantiating announce their copies as created too. */
static void on_created(struct thread *thread, uint64_t id)
{
    struct open_call *open = calls_innermost(&thread->calls);
    struct call_record *call = open ? &open->record : NULL;
    if (!call || call->kind == CALL_GRAPH_CLONE || call->kind == CALL_GRAPH_INSTANTIATE ||
        map_get(&nodes.by_id, id))
        return;
    call->flags |= CALL_MADE_NODE;
    define(thread, id,
           (struct node_record){.start = call->end,
                                .thread = call->thread,
                                .api = call->api,
                                .correlation = call->correlation,
                                .context = call->context});
}

static void on_cloned(struct thread *thread, uint64_t id, uint64_t original_id)
{
    const struct node_record *original = map_get_pointer(&nodes.by_id, original_id);
    if (original)
        define(thread, id, *original);
}

static void on_destroyed(struct thread *thread, uint64_t id)
{
    struct node_record *node = map_remove_pointer(&nodes.by_id, id);
    struct forget_record forget = {id};
    if (node)
        thread_send(thread, &RECORD_OF(RECORD_FORGET, forget, NULL, 0));
    free(node);
}

void graph_nodes_on_resource(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    if (id != CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED && id != CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED &&
        id != CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING)
        return;
    struct thread *thread = thread_for_hook();
    const CUpti_GraphData *graph = resource->resourceDescriptor;
    uint64_t node = thread && graph ? id_of(graph->node) : 0;
    if (!node)
        return;
    uint64_t original = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED ? id_of(graph->originalNode) : 0;

    pthread_mutex_lock(&nodes.lock);
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED)
        on_created(thread, node);
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED)
        on_cloned(thread, node, original);
    else
        on_destroyed(thread, node);
    pthread_mutex_unlock(&nodes.lock);
}
