/* Streams, events, and the capture of their work into graphs. */
#pragma once

#include "engine.h"

#define GREATEST_PRIORITY (-5)

struct CUstream_st {
    struct queue *queue;
    unsigned flags;
    int priority;
    int owner_tid; /* of a per-thread default stream */
    struct capture *capture;
    struct sim_list capture_tips; /* the nodes that the next captured one depends on */
};

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    struct milestone *milestone; /* of the last record, unless that was captured */
    uint64_t capture_id;
    struct sim_list capture_tips;
};

/* stream.c */

CUstream stream_create(CUcontext context, unsigned flags, int priority);
void stream_destroy(CUstream stream);
bool stream_is_legacy(CUstream stream);

/* Replaces a handle, which may name a default stream, with the stream itself. */
CUresult stream_resolve(CUstream *stream);
/* The same, for a call that uses the stream: fails where capture forbids that. */
CUresult stream_use(CUstream *stream);

/* Waits for room, and orders what comes next against the legacy stream. */
void stream_prepare(CUstream stream);
/* Queues or captures the task. */
CUresult stream_submit(CUstream stream, const struct task *task);

/* event.c */

void event_record(CUevent event, CUstream stream);

/* capture.c */

CUresult capture_check_use(CUstream stream);
/* For calls such as cuMemAlloc, which the thread's capture mode may forbid. */
CUresult capture_check_unsafe_call(void);
/* For calls that cannot be captured. */
CUresult capture_check_not_capturing(CUstream stream);
CUresult capture_check_context_sync(CUcontext context);
CUresult capture_check_event_query(CUevent event);

CUgraphNode capture_add(CUstream stream, CUgraphNodeType type, const struct task *task);
void capture_record_event(CUevent event, CUstream stream);
/* For a wait in which the stream or the event belongs to a capture. */
CUresult capture_wait_event(CUstream stream, CUevent event);
void capture_forget_stream(CUstream stream);
