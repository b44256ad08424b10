/* The GPU itself: a queue of jobs for each stream, completed as real time passes. */
#pragma once

#include "task.h"

/* A point in a stream that others can wait for. */
struct milestone {
    unsigned references;
    bool reached;
    uint64_t time;
};

/* The part of a graph that a job comes from. All zero for eager work. */
struct replay {
    uint32_t graph_id;
    uint64_t node_id;
    struct caller captured_by;
};

struct job {
    struct job *next;
    struct task task;
    struct caller caller;
    struct replay replay;
    struct sim_ticket ticket;
    uint64_t earliest_start;
    bool was_held;          /* by a gate or a value, so it ends when that lets go */
    bool let_go;            /* an open gate is not asked again */
    bool host_call_started; /* TASK_HOST only */
    uint64_t host_call_end;
};

struct queue {
    CUcontext context;
    uint32_t stream_id;
    bool blocking; /* orders itself against the legacy stream */
    bool abandoned;
    struct job *first;
    struct job *last;
    size_t length;
    uint64_t free_since;
    uint64_t graph_start;
};

void engine_init(void);

struct queue *queue_create(CUcontext context, bool blocking);
/* Work that is still queued runs first. */
void queue_destroy(struct queue *queue);

/* The queues that hold jobs. */
const struct sim_list *engine_busy_queues(void);

/* Queues a copy of the task on behalf of the thread's open call. `replay` may be NULL. */
void engine_enqueue(struct queue *queue, const struct task *task, const struct replay *replay);

/* Returns a new reference to a milestone behind everything now in the queue. */
struct milestone *engine_mark(struct queue *queue);
void engine_enqueue_wait(struct queue *queue, struct milestone *milestone);

void engine_advance(void);

/* These let go of the driver's lock while they wait. The first consumes a reference, or NULL. */
void engine_wait_for(struct milestone *milestone);
void engine_wait_for_room(const struct queue *queue);
CUresult engine_wait_for_queue(struct queue *queue);
CUresult engine_wait_for_context(CUcontext context);

/* Both accept NULL. */
struct milestone *milestone_retain(struct milestone *milestone);
void milestone_release(struct milestone *milestone);

/* ledger.c */

void ledger_add(const struct queue *queue, const struct job *job, uint64_t start, uint64_t end);
void ledger_flush(void);
