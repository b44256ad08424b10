/* Stream capture and its rules. A call that breaks a rule also invalidates the capture. */
#include <stdlib.h>

#include "graph.h"
#include "stream.h"

struct capture {
    uint64_t id;
    CUgraph graph;
    bool owns_graph;
    CUstream origin;
    struct sim_list streams;
    CUstreamCaptureMode mode;
    int tid;
    bool invalidated;
};

static struct sim_list captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(struct capture *capture, CUresult error, const char *reason)
{
    if (capture)
        capture->invalidated = true;
    return logged(error, reason);
}

static struct capture *capture_of_event(CUevent event)
{
    for (size_t i = 0; i < captures.count; i++) {
        struct capture *capture = captures.items[i];
        if (capture->id == event->capture_id)
            return capture;
    }
    return NULL;
}

static bool blocks_legacy_stream(const struct capture *capture, CUstream legacy)
{
    for (size_t i = 0; i < capture->streams.count; i++) {
        const struct queue *queue = ((CUstream)capture->streams.items[i])->queue;
        if (queue->blocking && queue->context == legacy->queue->context)
            return true;
    }
    return false;
}

CUresult capture_check_use(CUstream stream)
{
    if (stream->capture && stream->capture->invalidated)
        return logged(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "The capture is already invalid");
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count && stream_is_legacy(stream); i++)
        if (blocks_legacy_stream(captures.items[i], stream))
            result = invalidate(captures.items[i], CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                                "The legacy stream was used while a blocking stream captures");
    return result;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->tid == current_tid())
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++)
        if (forbids_unsafe_calls(captures.items[i]))
            result = invalidate(captures.items[i], CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                                "The thread's capture mode forbids this call during a capture");
    return result;
}

CUresult capture_check_not_capturing(CUstream stream)
{
    if (!stream->capture)
        return CUDA_SUCCESS;
    return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "This call cannot be captured");
}

CUresult capture_check_context_sync(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < captures.count; i++) {
        const struct capture *capture = captures.items[i];
        if (capture->origin->queue->context == context)
            result = capture_check_not_capturing(capture->origin);
    }
    return result;
}

CUresult capture_check_event_query(CUevent event)
{
    if (!event->capture_id)
        return capture_check_unsafe_call();
    return invalidate(capture_of_event(event), CUDA_ERROR_CAPTURED_EVENT,
                      "The event was last recorded in a capturing stream");
}

CUgraphNode capture_add(CUstream stream, CUgraphNodeType type, const struct task *task)
{
    CUgraphNode node = node_create(stream->capture->graph, type, task, &stream->capture_tips);
    stream->capture_tips.count = 0;
    sim_list_add(&stream->capture_tips, node);
    return node;
}

void capture_record_event(CUevent event, CUstream stream)
{
    milestone_release(event->milestone);
    event->milestone = NULL;
    event->capture_id = stream->capture->id;
    sim_list_assign(&event->capture_tips, &stream->capture_tips);
}

static void join(struct capture *capture, CUstream stream)
{
    stream->capture = capture;
    sim_list_add_once(&capture->streams, stream);
}

CUresult capture_wait_event(CUstream stream, CUevent event)
{
    if (!event->capture_id && !event->milestone)
        return CUDA_SUCCESS;
    struct capture *source = capture_of_event(event);
    if (!source && stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                          "A capturing stream waited for work outside its capture");
    if (!source)
        return logged(CUDA_ERROR_CAPTURED_EVENT, "The event belongs to a capture that has ended");
    if (stream_is_legacy(stream))
        return invalidate(source, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "The legacy stream cannot join a capture");
    if (stream->capture && stream->capture != source) {
        source->invalidated = true;
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                          "The wait would merge two captures");
    }
    join(source, stream);
    for (size_t i = 0; i < event->capture_tips.count; i++)
        sim_list_add_once(&stream->capture_tips, event->capture_tips.items[i]);
    return CUDA_SUCCESS;
}

static void leave(CUstream stream)
{
    sim_list_remove(&stream->capture->streams, stream);
    sim_list_finish(&stream->capture_tips);
    stream->capture = NULL;
}

static void capture_destroy(struct capture *capture)
{
    while (capture->streams.count)
        leave(capture->streams.items[0]);
    if (capture->owns_graph)
        graph_destroy(capture->graph);
    sim_list_finish(&capture->streams);
    sim_list_remove(&captures, capture);
    free(capture);
}

void capture_forget_stream(CUstream stream)
{
    if (stream->capture && stream->capture->origin == stream)
        capture_destroy(stream->capture);
    else if (stream->capture)
        leave(stream);
}

static CUresult begin(CUstream *stream, CUgraph graph, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    TRY(stream_resolve(stream));
    if ((unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    if (stream_is_legacy(*stream))
        return logged(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "The legacy stream cannot capture");
    if ((*stream)->capture)
        return logged(CUDA_ERROR_ILLEGAL_STATE, "The stream is already capturing");
    struct capture *capture = sim_alloc(sizeof *capture);
    *capture = (struct capture){
        .id = ++last_id,
        .graph = graph ? graph : graph_create(),
        .owns_graph = !graph,
        .origin = *stream,
        .mode = mode,
        .tid = current_tid(),
    };
    sim_list_add(&captures, capture);
    join(capture, *stream);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    return begin(&stream, NULL, mode);
}

CUresult sim_cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph,
                                         const CUgraphNode *dependencies,
                                         const CUgraphEdgeData *edges, size_t count,
                                         CUstreamCaptureMode mode)
{
    TRY(graph_check_nodes(graph, dependencies, count));
    TRY(begin(&stream, graph, mode));
    for (size_t i = 0; i < count; i++)
        sim_list_add_once(&stream->capture_tips, dependencies[i]);
    return CUDA_SUCCESS;
}

static bool has_unjoined_work(const struct capture *capture)
{
    graph_mark_ancestors(capture->graph, &capture->origin->capture_tips);
    for (size_t i = 0; i < capture->streams.count; i++) {
        const struct sim_list *tips = &((CUstream)capture->streams.items[i])->capture_tips;
        for (size_t j = 0; j < tips->count; j++)
            if (!((CUgraphNode)tips->items[j])->marked)
                return true;
    }
    return false;
}

CUresult sim_cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    if (graph)
        *graph = NULL;
    TRY(stream_resolve(&stream));
    struct capture *capture = stream->capture;
    if (!capture)
        return logged(CUDA_ERROR_ILLEGAL_STATE, "The stream is not capturing");
    if (capture->origin != stream)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                          "The capture began on another stream");
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->tid != current_tid())
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                          "The capture began on another thread");

    CUresult result = capture_check_use(stream);
    if (!result && has_unjoined_work(capture))
        result = logged(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "A forked stream was never joined");
    if (!result && graph) {
        *graph = capture->graph;
        capture->owns_graph = false;
    }
    capture_destroy(capture);
    return result;
}

CUresult sim_cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    TRY(stream_resolve(&stream));
    for (size_t i = 0; i < captures.count && stream_is_legacy(stream); i++)
        if (blocks_legacy_stream(captures.items[i], stream))
            return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    if (!stream->capture)
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
    else if (stream->capture->invalidated)
        *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    else
        *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status,
                                       cuuint64_t *id, CUgraph *graph,
                                       const CUgraphNode **dependencies,
                                       const CUgraphEdgeData **edges, size_t *count)
{
    TRY(stream_resolve(&stream));
    TRY(sim_cuStreamIsCapturing(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (dependencies)
        *dependencies = (const CUgraphNode *)stream->capture_tips.items;
    if (edges)
        *edges = NULL;
    if (count)
        *count = stream->capture_tips.count;
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status,
                                       cuuint64_t *id, CUgraph *graph,
                                       const CUgraphNode **dependencies, size_t *count)
{
    return sim_cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, NULL, count);
}

CUresult sim_cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *dependencies,
                                                  const CUgraphEdgeData *edges, size_t count,
                                                  unsigned flags)
{
    TRY(stream_use(&stream));
    if (!stream->capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    TRY(graph_check_nodes(stream->capture->graph, dependencies, count));
    if (flags & CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->capture_tips.count = 0;
    for (size_t i = 0; i < count; i++)
        sim_list_add_once(&stream->capture_tips, dependencies[i]);
    return CUDA_SUCCESS;
}

CUresult sim_cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *dependencies,
                                               size_t count, unsigned flags)
{
    return sim_cuStreamUpdateCaptureDependencies_v2(stream, dependencies, NULL, count, flags);
}

CUresult sim_cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    if (!mode || (unsigned)*mode > CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_ERROR_INVALID_VALUE;
    CUstreamCaptureMode before = thread_mode;
    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}
