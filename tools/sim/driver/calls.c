/* What surrounds every public call: the lock, correlation IDs and the tracer's callbacks. */
#include <cupti_driver_cbid.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "driver.h"
#include "entry.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct sim_tracer *_Atomic attached_tracer;
static _Atomic uint32_t calls_numbered;

static _Thread_local struct {
    struct sim_call *innermost;
    unsigned lock_depth;
    int tid;
    bool forbidden;
} self;

void driver_lock(void)
{
    if (!self.lock_depth++)
        pthread_mutex_lock(&lock);
}

void driver_unlock(void)
{
    if (!--self.lock_depth)
        pthread_mutex_unlock(&lock);
}

/* For a forked child, where the thread that held the lock is gone. */
void driver_reset_lock(void)
{
    pthread_mutex_init(&lock, NULL);
    if (self.lock_depth)
        pthread_mutex_lock(&lock);
    self.tid = 0;
}

int current_tid(void)
{
    if (!self.tid)
        self.tid = gettid();
    return self.tid;
}

struct caller current_caller(void)
{
    const struct sim_call *call = self.innermost->outermost;
    return (struct caller){call->correlation, current_tid(), call->internal ? "" : call->api->name};
}

bool call_is_per_thread(void)
{
    return self.innermost->per_thread;
}

void forbid_calls_on_this_thread(void)
{
    self.forbidden = true;
}

const struct sim_tracer *current_tracer(void)
{
    return attached_tracer;
}

bool simgpu_attach_tracer(const struct sim_tracer *tracer)
{
    const struct sim_tracer *before = NULL;
    return atomic_compare_exchange_strong(&attached_tracer, &before, tracer) || before == tracer;
}

void notify_resource(CUpti_CallbackIdResource id, CUpti_ResourceData data)
{
    const struct sim_tracer *tracer = current_tracer();
    if (tracer)
        tracer->resource(id, &data);
}

static uint32_t next_correlation(void)
{
    uint32_t id;
    do
        id = (uint32_t)sim_switch_number(SIMGPU_FIRST_CORRELATION) + calls_numbered++;
    while (!id && sim_switch_number(SIMGPU_WRAP_SKIPS_ZERO));
    return id;
}

void simgpu_restart_correlation(void)
{
    calls_numbered = 0;
}

void simgpu_call_enter(struct sim_call *call)
{
    struct sim_call *outer = self.innermost;
    self.innermost = call;
    call->outer = outer;
    call->outermost = outer ? outer->outermost : NULL;
    call->per_thread = call->api->per_thread || (outer && outer->per_thread);
    if (call->per_thread && call->api->per_thread_form)
        call->api = call->api->per_thread_form;
    if (call->silent)
        return;

    call->correlation = call->outermost ? call->outermost->correlation : next_correlation();
    if (!call->outermost)
        call->outermost = call;
    const struct sim_tracer *tracer = current_tracer();
    if (tracer && (call->internal || tracer->interests[call->api->domain][call->api->callback_id]))
        tracer->enter(call);
}

void simgpu_call_exit(struct sim_call *call)
{
    if (call->announced || call->recorded)
        current_tracer()->exit(call);
    self.innermost = call->outer;
}

static bool works_before_init(const struct sim_api *api)
{
    switch (api->callback_id) {
    case CUPTI_DRIVER_TRACE_CBID_cuInit:
    case CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress:
    case CUPTI_DRIVER_TRACE_CBID_cuGetProcAddress_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuLogsRegisterCallback:
    case CUPTI_DRIVER_TRACE_CBID_cuLogsUnregisterCallback:
        return true;
    default:
        return false;
    }
}

static void describe_launch(struct sim_call *call)
{
    driver_lock();
    if (handle_is(call->kernel, HANDLE_FUNCTION)) {
        const struct CUfunc_st *kernel = call->kernel;
        call->symbol = kernel->name;
        call->internal = kernel->launches_internally && !self.innermost;
    }
    driver_unlock();
}

int entry_begin(struct sim_call *call)
{
    if (call->kernel && driver_is_ready())
        describe_launch(call);
    simgpu_call_enter(call);
    driver_lock();
    if (self.forbidden)
        return CUDA_ERROR_NOT_PERMITTED;
    return driver_is_ready() || works_before_init(call->api) ? 0 : CUDA_ERROR_NOT_INITIALIZED;
}

void entry_end(struct sim_call *call, int result)
{
    driver_unlock();
    simgpu_call_exit(call);
}
