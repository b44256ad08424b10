/* cuInit, with the injection of a tool, and what a fork leaves of the driver. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "driver.h"
#include "engine.h"

enum state {
    UNTOUCHED,
    INJECTING,
    READY,
    FORKED,
};

static _Atomic enum state state;

/* Other threads wait here until the injected tool has started. The tool itself may call cuInit. */
static pthread_mutex_t init_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void after_fork_in_child(void)
{
    driver_reset_lock();
    if (state != UNTOUCHED)
        state = FORKED;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void inject_tool(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *tool = path && *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*initialize)(void) = tool ? dlsym(tool, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
}

static void initialize_once(void)
{
    pthread_mutex_lock(&init_lock);
    if (state == UNTOUCHED) {
        state = INJECTING;
        engine_init();
        inject_tool();
        state = READY;
        notify_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, (CUpti_ResourceData){0});
    }
    pthread_mutex_unlock(&init_lock);
}

CUresult simgpu_init(void)
{
    if (state == FORKED)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (state != READY)
        initialize_once();
    return device_count() ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

bool driver_is_ready(void)
{
    return state == READY;
}

bool simgpu_is_forked(void)
{
    return state == FORKED;
}

CUresult sim_cuInit(unsigned flags)
{
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    driver_unlock();
    CUresult result = simgpu_init();
    driver_lock();
    return result;
}

CUresult cuDriverGetVersion(int *version)
{
    if (!version)
        return CUDA_ERROR_INVALID_VALUE;
    *version = (int)sim_switch_number(SIMGPU_DRIVER_VERSION);
    return CUDA_SUCCESS;
}

/* These only signal to an attached profiler, through their callbacks. */
CUresult sim_cuProfilerStart(void)
{
    CUcontext context;
    return context_get(&context);
}

CUresult sim_cuProfilerStop(void)
{
    CUcontext context;
    return context_get(&context);
}
