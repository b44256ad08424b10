/* Subscribes to CUPTI as the recorder does, but only takes notes. */
#include "observer.h"

#include <execinfo.h>
#include <stdarg.h>

enum {
    BUFFER_SIZE = 128 << 10,
    MAX_FRAMES = 128
};

struct observations seen;
CUpti_SubscriberHandle subscriber;
const void *unwind_goal;

static _Thread_local bool is_observed_thread;
static unsigned call_depth;
static uint32_t outermost_call;

/* Like the recorder's unwinder, this follows unwind tables and stops where they do. */
static bool reaches_goal(void)
{
    void *frames[MAX_FRAMES];
    for (int i = backtrace(frames, MAX_FRAMES); i-- > 0;)
        if (frames[i] == unwind_goal)
            return true;
    return false;
}

static void on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                    const CUpti_CallbackData *data)
{
    if (data->callbackSite == CUPTI_API_EXIT) {
        call_depth -= call_depth > 0;
        return;
    }
    if (call_depth++ == 0)
        outermost_call = data->correlationId;
    EXPECT(seen.call_count < MAX_SEEN, true);
    struct seen_call *call = &seen.calls[seen.call_count++];
    *call = (struct seen_call){domain, id, data->correlationId, reaches_goal()};
    snprintf(call->name, sizeof call->name, "%s", data->functionName ? data->functionName : "");
}

static uint64_t node_id(CUgraphNode node)
{
    uint64_t id;
    /* The first node of the first graph may well be number zero. */
    return node && cuptiGetGraphNodeId(node, &id) == CUPTI_SUCCESS ? id + 1 : 0;
}

/* Follows only the pointers that the recorder follows, since the others may be anything. */
static void on_graph_event(CUpti_CallbackId id, const CUpti_ResourceData *resource)
{
    EXPECT(seen.event_count < MAX_SEEN && resource->resourceDescriptor, true);
    struct seen_event *event = &seen.events[seen.event_count++];
    *event = (struct seen_event){id, .during = call_depth ? outermost_call : 0};
    memcpy(&event->data, resource->resourceDescriptor, offsetof(CUpti_GraphData, graphExec));
    if (id != CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING)
        event->node = node_id(event->data.node);
    if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED || id == RESOURCE_NODE_UPDATED)
        event->other = node_id(event->data.originalNode);
    else if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED)
        event->other = node_id(event->data.dependency);
}

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data)
{
    (void)unused;
    if (!is_observed_thread)
        return;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_graph_event(id, data);
    else
        on_call(domain, id, data);
}

void observe_calls(void)
{
    static const CUpti_CallbackId graph_events[] = {
        CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
        CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
        CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED,
        CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING,
#if CUDA_VERSION >= 13000
        RESOURCE_NODE_UPDATED,
#endif
    };
    is_observed_thread = true;
    OK(cuptiSubscribe(&subscriber, on_callback, NULL));
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    for (size_t i = 0; i < sizeof graph_events / sizeof *graph_events; i++)
        OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, graph_events[i]));
}

void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *max_records = 0;
}

static void note_record(const CUpti_Activity *activity)
{
    struct seen_record record = {activity->kind};
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        const CUpti_ActivityKernel9 *kernel = (const void *)activity;
        record = (struct seen_record){activity->kind, kernel->correlationId,
                                      kernel->graphNodeId + 1, kernel->start, kernel->end};
        snprintf(record.name, sizeof record.name, "%s", kernel->name ? kernel->name : "");
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API) {
        record.correlation = ((const CUpti_ActivityAPI *)(const void *)activity)->correlationId;
    } else {
        return;
    }
    EXPECT(seen.record_count < MAX_SEEN, true);
    seen.records[seen.record_count++] = record;
}

void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *activity = NULL;
    while (used && cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS)
        note_record(activity);
    free(buffer);
}

void observe_kernels(void)
{
    OK(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

void observe_everything(void)
{
    observe_calls();
    observe_kernels();
    load_kernels();
    LAUNCH(alpha, 0);
    LAUNCH(beta, 0);
    LAUNCH(gamma_kernel, 0);
    collect();
    forget();
}

void collect(void)
{
    OK(cudaDeviceSynchronize());
    OK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
}

void forget(void)
{
    seen.call_count = seen.event_count = seen.record_count = 0;
}

void pin_device_buffers(void)
{
    OK(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_MEM_ALLOCATION_TYPE_HOST_PINNED,
                                 &(size_t){sizeof(uint8_t)}, &(uint8_t){1}));
}

cudaGraphExec_t graph_of_alphas(cudaStream_t stream, int nodes)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < nodes; i++)
        LAUNCH(alpha, stream);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

const struct seen_call *find_call(CUpti_CallbackDomain domain, const char *text)
{
    EACH_CALL(call)
        if (call->domain == domain && strstr(call->name, text))
            return call;
    return NULL;
}

const struct seen_record *find_kernel(const char *text)
{
    EACH_RECORD(record)
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && strstr(record->name, text))
            return record;
    return NULL;
}

uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

void tell(const char *fact, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s=", fact);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    /* What was seen must survive a crash in the next step. */
    fflush(stdout);
}

void tell_whether(const char *fact, bool holds)
{
    tell(fact, "%s", holds ? "yes" : "no");
}
