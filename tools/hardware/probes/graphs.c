/* Probes of the callbacks that lead from a replayed node back to the call that captured it. */
#include <pthread.h>

#include "observer.h"
#include "probes.h"

static cudaStream_t stream;

static void start(void)
{
    observe_everything();
    /* Whether IDs depend on this kind is another probe's question. */
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    stream = new_stream();
}

static cudaGraph_t capture(cudaKernel_t first, cudaKernel_t second)
{
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH(first, stream);
    LAUNCH(second, stream);
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    OK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

static struct seen_record replay(cudaGraphExec_t executable, const char *kernel)
{
    seen.record_count = 0;
    OK(cudaGraphLaunch(executable, stream));
    collect();
    const struct seen_record *record = find_kernel(kernel);
    return record ? *record : (struct seen_record){0};
}

/* The one after `skip` others of its kind, or an empty one. */
static const struct seen_event *find_event(CUpti_CallbackId id, size_t skip)
{
    static const struct seen_event absent;
    EACH_EVENT(event)
        if (event->id == id && skip-- == 0)
            return event;
    return &absent;
}

static const struct seen_event *created(size_t skip)
{
    return find_event(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, skip);
}

static bool descends_from(uint64_t node, uint64_t ancestor)
{
    for (size_t i = seen.event_count; i-- > 0 && node != ancestor;)
        if (seen.events[i].id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED &&
            seen.events[i].node == node)
            node = seen.events[i].other;
    return ancestor && node == ancestor;
}

static void tell_members(const char *fact, CUpti_CallbackId id)
{
    const struct seen_event *event = find_event(id, 0);
    const CUpti_GraphData *data = &event->data;
    char members[64];
    snprintf(members, sizeof members, "%s%s%s%s%s", data->graph ? " graph" : "",
             data->originalGraph ? " originalGraph" : "", data->node ? " node" : "",
             data->originalNode ? " originalNode" : "", data->dependency ? " dependency" : "");
    tell(fact, "%s", !event->id ? "no callback" : *members ? members + 1 : "none");
}

static void tell_about_capture(cudaGraph_t graph)
{
    const struct seen_event *first = created(0), *second = created(1);
    const struct seen_call *launch = find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel");
    tell_whether("created_inside_launch", launch && first->during == launch->correlation);
    tell_whether("id_readable_when_created", first->node && first->node != second->node);
    tell_whether("created_names_graph", first->data.graph == graph);
    tell_members("members_when_created", CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);

    const struct seen_event *edge = find_event(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED, 0);
    tell_whether("dependency_names_both_nodes",
                 edge->node && edge->node == second->node && edge->other == first->node);
    tell_members("members_for_dependency", CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED);
}

static void tell_about_destruction(cudaGraph_t graph, uint64_t node)
{
    bool node_named = false, graph_named = false;
    EACH_EVENT(event) {
        node_named |= event->id == CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING && node &&
                      event->node == node;
        graph_named |=
            event->id == CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING && event->data.graph == graph;
    }
    tell_whether("destruction_names_node", node_named);
    tell_whether("destruction_names_graph", graph_named);
    tell_whether("destruction_is_announced", node_named || graph_named);
    tell_members("members_when_node_destroyed", CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING);
    tell_members("members_when_graph_destroyed", CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING);
}

void probe_graph_nodes(void)
{
    start();
    cudaGraph_t graph = capture(alpha, beta);
    tell_about_capture(graph);

    cudaGraphExec_t executable = instantiate(graph);
    tell_members("members_when_cloned", CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    OK(cudaGraphDestroy(graph));
    tell_about_destruction(graph, created(0)->node);

    struct seen_record kernel = replay(executable, "alpha");
    const struct seen_call *launch = find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaGraphLaunch");
    tell_whether("replay_has_launch_id", launch && kernel.correlation == launch->correlation);
    tell_whether("clones_lead_to_capture", descends_from(kernel.node, created(0)->node));
}

static const char *describe_update(uint64_t source)
{
    EACH_EVENT(event)
        if (event->id == RESOURCE_NODE_UPDATED && (event->other == source || event->node == source))
            return "yes";
    return find_event(RESOURCE_NODE_UPDATED, 0)->id ? "no" : "no callback";
}

void probe_graph_update(void)
{
    start();
    cudaGraphExec_t executable = instantiate(capture(alpha, beta));
    struct seen_record before = replay(executable, "alpha");
    forget();
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(executable, capture(gamma_kernel, beta), &outcome));
    struct seen_record after = replay(executable, "gamma");
    tell_whether("record_names_new_kernel", before.kind && after.kind);
    tell_whether("node_ids_survive_update", before.node == after.node);
    if (CUDA_VERSION < 13000)
        tell("update_names_source", "unknown: only CUDA 13 has GRAPH_NODE_UPDATED");
    else
        tell("update_names_source", "%s", describe_update(created(0)->node));
}

void probe_child_graph(void)
{
    start();
    cudaGraph_t body = capture(alpha, beta), parent;
    cudaGraphNode_t node;
    OK(cudaGraphCreate(&parent, 0));
    OK(cudaGraphAddChildGraphNode(&node, parent, NULL, 0, body));
    struct seen_record kernel = replay(instantiate(parent), "alpha");
    EXPECT(kernel.kind, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    tell_whether("child_clones_lead_to_capture", descends_from(kernel.node, created(0)->node));
}

static void *describe_device(void *unused)
{
    CUdevice device;
    char name[256];
    OK(cuDeviceGetCount(&(int){0}));
    OK(cuDeviceGet(&device, 0));
    OK(cuDeviceGetName(name, sizeof name, device));
    OK(cuDeviceGetAttribute(&(int){0}, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    OK(cuDeviceTotalMem(&(size_t){0}, device));
    OK(cuDeviceGetUuid_v2(&(CUuuid){0}, device));
    return unused;
}

static void *flush_both_ways(void *unused)
{
    OK(cuptiActivityFlushAll(0));
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &(size_t){0}));
    return unused;
}

static bool capture_survives(void *(*bystander)(void *))
{
    cudaGraph_t graph;
    pthread_t thread;
    LAUNCH(beta, stream);
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    LAUNCH(alpha, stream);
    OK(pthread_create(&thread, NULL, bystander, NULL));
    OK(pthread_join(thread, NULL));
    return cudaStreamEndCapture(stream, &graph) == cudaSuccess;
}

/* The recorder's own thread does these things whatever the job is in the middle of. */
void probe_bystander(void)
{
    start();
    tell_whether("capture_survives_device_queries", capture_survives(describe_device));
    tell_whether("capture_survives_flushes", capture_survives(flush_both_ways));
}
