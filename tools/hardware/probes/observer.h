/* A bare CUPTI client that writes down what it is told, for the probes to look through. */
#pragma once

#include <cupti.h>
#include <time.h>

#include "scenario.h"

enum {
    MAX_SEEN = 1 << 16,
    /* CUDA 12's headers lack it. */
    RESOURCE_NODE_UPDATED = 22
};

/* The entry callback of a call. */
struct seen_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    uint32_t correlation;
    bool unwound; /* the stack could be walked from the callback to unwind_goal */
    char name[64];
};

/* A resource callback about a graph. IDs were read inside it, and are zero if they could not be. */
struct seen_event {
    CUpti_CallbackId id;
    CUpti_GraphData data;
    uint64_t node, other; /* `other` is the original or the dependency */
    uint32_t during;      /* the correlation ID of the outermost open call */
};

struct seen_record {
    CUpti_ActivityKind kind;
    uint32_t correlation;
    uint64_t node, start, end;
    char name[256];
};

/* A probe makes its calls on one thread, and reads the records only after a flush. */
struct observations {
    struct seen_call calls[MAX_SEEN];
    struct seen_event events[MAX_SEEN];
    struct seen_record records[MAX_SEEN];
    size_t call_count, event_count, record_count;
};

extern struct observations seen;
extern CUpti_SubscriberHandle subscriber;
extern const void *unwind_goal;

#define EACH_CALL(call) \
    for (const struct seen_call *call = seen.calls; call < seen.calls + seen.call_count; call++)
#define EACH_EVENT(event)                                                                      \
    for (const struct seen_event *event = seen.events; event < seen.events + seen.event_count; \
         event++)
#define EACH_RECORD(record)                               \
    for (const struct seen_record *record = seen.records; \
         record < seen.records + seen.record_count; record++)

void observe_calls(void);
void observe_kernels(void);
/* Both of those, then a context with the kernels loaded and warm, and nothing seen yet. */
void observe_everything(void);
/* Waits for the GPU, and takes every record. */
void collect(void);
void forget(void);

/* Has the GPU write its times to pinned host memory. It must come before the first context. */
void pin_device_buffers(void);
cudaGraphExec_t graph_of_alphas(cudaStream_t stream, int nodes);

void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *max_records);
void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                          size_t used);

/* The first with this text in its name, or NULL. */
const struct seen_call *find_call(CUpti_CallbackDomain domain, const char *text);
const struct seen_record *find_kernel(const char *text);

uint64_t now(clockid_t clock);

/* Each prints one observation, as "fact=value". A value that starts "unknown: " gives a reason. */
__attribute__((format(printf, 2, 3))) void tell(const char *fact, const char *format, ...);
void tell_whether(const char *fact, bool holds);
