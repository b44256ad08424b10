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

/* Attributes that the headers at hand are too old for. */
enum {
    ATTRIBUTE_USER_DEFINED_RECORDS = 11,
    ATTRIBUTE_THREAD_ID_TYPE = 21,
    ATTRIBUTE_TIMESTAMP_CALLBACK = 22,
    ATTRIBUTE_COUNT = 25
};

typedef void scoped_request(uint8_t **buffer, size_t *size, size_t *max_records, void *info);
typedef void scoped_complete(uint8_t *buffer, size_t size, size_t used, void *info);

struct clock_sample {
    uint64_t simulated;
    uint64_t client;
};

/* One client. The classic activity calls name none, and act on the first. */
typedef struct CUpti_Subscriber_st {
    /* The function is stored last and cleared first, so whoever sees it sees its data. */
    atomic_bool taken;
    void *_Atomic data;
    _Atomic CUpti_CallbackFunc function;
    bool allows_others;

    atomic_bool kinds[CUPTI_ACTIVITY_KIND_COUNT];
    atomic_bool user_defined_records;
    _Atomic CUpti_ActivityThreadIdType thread_id_type;
    _Atomic size_t dropped_records;

    /* Under the buffers' lock. */
    CUpti_BuffersCallbackRequestFunc request;
    CUpti_BuffersCallbackCompleteFunc complete;
    scoped_request *scoped_request;
    scoped_complete *scoped_complete;

    /* The line through the two samples maps simulated time to the client's. */
    _Atomic CUpti_TimestampCallbackFunc clock;
    struct clock_sample first_sample, latest_sample;
} client;

extern client clients[SIM_CLIENT_LIMIT];

#define EACH_CLIENT(each) for (client *each = clients; each < clients + SIM_CLIENT_LIMIT; each++)

/* lifecycle.c */

/* What clients have asked for, by callback ID. Each has two bits. */
enum interest {
    WANTS_CALLBACK = 1,
    WANTS_RECORD = 2,
};

extern atomic_uchar interests[CUPTI_CB_DOMAIN_SIZE][CALLBACK_ID_LIMIT];

static inline unsigned interest_bit(const client *who, enum interest interest)
{
    return interest << 2 * (who - clients);
}

static inline bool has_interest(const client *who, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                enum interest interest)
{
    return interests[domain][id] & interest_bit(who, interest);
}

void set_interest(const client *who, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                  enum interest interest, bool on);

/* Attaches to the driver, or says why CUPTI cannot be used. */
CUptiResult profiler_start(void);
uint32_t profiler_version(void);
/* Called for each GPU record, to bring about SIMGPU_CUPTI_FATAL_AFTER. */
void profiler_count_record(void);

/* scopes.c */

/* Refuses a classic activity call while a subscriber uses the _v2 ones. */
CUptiResult scope_use_classic(void);
void scope_leave(const client *who);
void scope_reset(void);

/* callbacks.c */

void callbacks_enter(struct sim_call *call);
void callbacks_exit(struct sim_call *call);
void callbacks_resource(uint32_t id, const void *data);
void callbacks_fatal_error(void);
void callbacks_reset(void);
CUptiResult check_subscriber(const client *who);
bool is_api_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id);
bool inside_resource_callback(void);

/* activity.c */

void activity_enter(struct sim_call *call);
void activity_exit(struct sim_call *call);
struct sim_ticket activity_submitted(const struct sim_operation *operation);
void activity_completed(struct sim_ticket ticket, uint64_t start, uint64_t end);
void activity_faulted(void);
void activity_reset(client *who);
bool activity_is_on(const client *who);
CUptiResult activity_switch(client *who, CUpti_ActivityKind kind, bool enable);
CUptiResult activity_choose_api(client *who, enum sim_domain domain, CUpti_CallbackId id,
                                bool enable);
CUptiResult activity_push_id(const client *who, CUpti_ExternalCorrelationKind kind, uint64_t id);
CUptiResult activity_pop_id(const client *who, CUpti_ExternalCorrelationKind kind, uint64_t *id);

/* attributes.c */

size_t attribute_value(int attribute);
CUptiResult attribute_set(client *who, int attribute, const size_t *size, const void *value);
CUptiResult attribute_get(int attribute, const size_t *size, void *value);

/* device_buffers.c */

/* Finds room on the device for an operation's times, and says so in the ticket. */
void device_buffers_take_slot(const struct sim_operation *operation, struct sim_ticket *ticket);
void device_buffers_release_slot(const struct sim_ticket *ticket);
/* Gives back the slots that were kept, if SIMGPU_DEVICE_BUFFER_CURE names this event. */
void device_buffers_try_cure(const char *event);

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

/* A user-defined record holds its kind, which is the one field that must be selected. */
#define USER_DEFINED_RECORD_SIZE ACTIVITY_RECORD_ALIGNMENT

/* Returns 0 for a kind that is never written. */
size_t record_size(CUpti_ActivityKind kind);
/* Fills in everything but the times. */
void record_describe(union record *record, const struct sim_operation *operation);
/* Does nothing to a record that is not of GPU work. */
void record_set_times(void *record, uint64_t start, uint64_t end);
CUptiResult record_next(uint8_t *buffer, size_t used, bool user_defined, CUpti_Activity **record);

/* buffers.c */

/* Appends a record that is complete. */
void buffers_add(client *who, const union record *record);
/* Appends a record that holds its buffer back until buffers_complete. The place is empty if the
 * record was dropped. */
struct sim_place buffers_add_pending(client *who, const union record *record);
void buffers_complete(struct sim_place place, uint64_t start, uint64_t end);
/* Zeroes the GPU times of every record that has not been delivered. */
void buffers_lose_times(void);
void buffers_deliver(bool forced);
void buffers_register_scoped(client *who, scoped_request *request, scoped_complete *complete);
/* What a subscriber leaves behind is never completed. */
void buffers_abandon(client *who);
CUptiResult buffers_count_dropped(client *who, size_t *dropped);

/* clock.c */

uint64_t clock_host_time(const client *who);
uint64_t clock_gpu_time(client *who, uint64_t simulated_time);
/* NULL restores the default. */
void clock_replace(client *who, CUpti_TimestampCallbackFunc clock);
