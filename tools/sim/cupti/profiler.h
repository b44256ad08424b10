/* CUPTI, as a tracer attached to the simulated driver.
 *
 * Locks are taken in this order: the driver's, then the one over activity buffers. */
#pragma once

#include <cupti.h>

#include "sim_base.h"
#include "sim_fail.h"
#include "sim_switches.h"
#include "sim_tracing.h"

/* Returns from the calling function if `call` fails. */
#define TRY(call)                      \
    do {                               \
        CUptiResult failure_ = (call); \
        if (failure_)                  \
            return failure_;           \
    } while (0)

/* lifecycle.c */

/* What clients have asked for, by callback ID. */
enum interest {
    WANTS_CALLBACK = 1,
    WANTS_RECORD = 2,
};

extern atomic_uchar interests[CUPTI_CB_DOMAIN_SIZE][CALLBACK_ID_LIMIT];

static inline bool has_interest(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                enum interest interest)
{
    return interests[domain][id] & interest;
}

void set_interest(CUpti_CallbackDomain domain, CUpti_CallbackId id, enum interest interest,
                  bool on);

/* Attaches to the driver, or says why CUPTI cannot be used. */
CUptiResult profiler_start(void);
/* Called for each GPU record, to bring about SIMGPU_CUPTI_FATAL_AFTER. */
void profiler_count_record(void);

/* callbacks.c */

void callbacks_enter(struct sim_call *call);
void callbacks_exit(struct sim_call *call);
void callbacks_resource(uint32_t id, const void *data);
void callbacks_fatal_error(void);
void callbacks_reset(void);
bool is_api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
bool inside_resource_callback(void);

/* activity.c */

void activity_enter(struct sim_call *call);
void activity_exit(struct sim_call *call);
struct sim_ticket activity_submitted(const struct sim_operation *operation);
void activity_completed(struct sim_ticket ticket, uint64_t start, uint64_t end);
void activity_reset(void);

/* records.c */

#if SIM_CUDA_MAJOR == 12
typedef CUpti_ActivityKernel9 kernel_record;
#else
typedef CUpti_ActivityKernel10 kernel_record;
#endif

union record {
    CUpti_ActivityKind kind;
    kernel_record kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 peer_copy;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivityGraphTrace2 graph;
    CUpti_ActivityAPI api;
    CUpti_ActivityExternalCorrelation external;
};

/* Returns 0 for a kind that is never written. */
size_t record_size(CUpti_ActivityKind kind);
/* Fills in everything but the times. */
void record_describe(union record *record, const struct sim_operation *operation);
void record_set_times(void *record, uint64_t start, uint64_t end);

/* buffers.c */

/* Appends a record that is complete. */
void buffers_add(const union record *record);
/* Appends a record that holds its buffer back until buffers_complete. The ticket is empty if the
 * record was dropped. */
struct sim_ticket buffers_add_pending(const union record *record);
void buffers_complete(struct sim_ticket ticket, uint64_t start, uint64_t end);
void buffers_count_dropped(void);
void buffers_deliver(bool forced);

/* clock.c */

uint64_t clock_host_time(void);
uint64_t clock_gpu_time(uint64_t simulated_time);
void clock_reset(void);
