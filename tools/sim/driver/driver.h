/* The driver's lock, calls, handles and contexts.
 *
 * One lock guards all of the driver's state. Every sim_cu* function runs with it held; only
 * waiting for the GPU and calling out to the application's code let it go. */
#pragma once

#include <cuda.h>
#include <cupti_callbacks.h>

#include "sim_base.h"
#include "sim_fail.h"
#include "sim_switches.h"
#include "sim_tracing.h"
#include "simgpu.h"

/* Returns from the calling function if `call` fails. */
#define TRY(call)                   \
    do {                            \
        CUresult failure_ = (call); \
        if (failure_)               \
            return failure_;        \
    } while (0)

/* calls.c */

/* The lock is recursive, because resource callbacks ask for IDs. */
void driver_lock(void);
void driver_unlock(void);
void driver_reset_lock(void);

struct caller {
    uint32_t correlation;
    int tid;
    const char *api;
};

/* The outermost public call that is open on this thread. */
struct caller current_caller(void);
int current_tid(void);
bool call_is_per_thread(void);

/* From now on, this thread's CUDA calls are refused, as those of a host function are. */
void forbid_calls_on_this_thread(void);

const struct sim_tracer *current_tracer(void);
void notify_resource(CUpti_CallbackIdResource id, CUpti_ResourceData data);

/* init.c */

bool driver_is_ready(void);

/* logs.c */

/* Sends the reason for an error to the log callbacks, and returns the error. */
CUresult logged(CUresult error, const char *reason);

/* handles.c */

enum handle_type {
    HANDLE_CONTEXT = 1,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_ARRAY,
    HANDLE_POOL,
    HANDLE_BACKING,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXEC,
};

void *handle_create(enum handle_type type, size_t bytes);
bool handle_is(const void *handle, enum handle_type type);
CUresult handle_check(const void *handle, enum handle_type type);
/* Makes the handle invalid. Its memory remains for the caller to free. */
void handle_revoke(const void *handle);

/* device.c */

#define MAX_DEVICES 64
#define DEVICE_MEMORY (UINT64_C(80) << 30)

int device_count(void);
CUresult device_check(CUdevice device);

/* context.c */

/* Never freed, since other threads may still have it current. */
struct CUctx_st {
    uint32_t id;
    CUdevice device;
    unsigned flags;
    bool active;
    CUresult fault;
    CUstream legacy_stream;
    struct sim_list streams;
    size_t limits[CU_LIMIT_MAX];
    uint64_t peers;
};

/* Gives the thread's context, or fails with its sticky error. */
CUresult context_get(CUcontext *context);

/* module.c */

enum kernel_fate {
    KERNEL_FINISHES,
    KERNEL_HANGS,
    KERNEL_FAULTS,
};

/* Also what a CUkernel points to. */
struct CUfunc_st {
    const char *name, *stale_name;
    CUmodule module;
    uint64_t base_duration;
    uint64_t least_duration;
    enum kernel_fate fate;
    bool launches_internally;
    int attributes[CU_FUNC_ATTRIBUTE_MAX];
    unsigned legacy_block[3];
};
