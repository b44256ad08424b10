#include "cli/doctor/trial_job.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* The driver compiles it for whatever device there is. */
static const char kernel_ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                                 ".visible .entry cutrail_trial() { ret; }\n";

static void *driver;

static _Noreturn void give_up(const char *what, const char *cause)
{
    printf("failed=%s: %s\n", what, cause);
    exit(EXIT_FAILURE);
}

static void *find(const char *name)
{
    void *function = dlsym(driver, name);
    if (!function)
        give_up(name, "the driver lacks it");
    return function;
}

/* cuda.h turns some names into their current versions, so they are expanded first. */
#define TEXT_OF(name) #name
#define FUNCTION(name) ((__typeof__(name) *)find(TEXT_OF(name)))
#define CALL(name, ...) check(#name, FUNCTION(name)(__VA_ARGS__))

static void check(const char *call, CUresult result)
{
    const char *name = NULL;
    if (result == CUDA_SUCCESS)
        return;
    FUNCTION(cuGetErrorName)(result, &name);
    give_up(call, name ? name : "an unknown error");
}

static void work(void)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory;
    char copy[64];
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, kernel_ptx);
    CALL(cuModuleGetFunction, &kernel, module, "cutrail_trial");
    CALL(cuMemAlloc, &memory, sizeof copy);
    CALL(cuMemsetD8, memory, 1, sizeof copy);
    for (int i = 0; i < TRIAL_KERNELS; i++)
        CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
    CALL(cuMemcpyDtoH, copy, memory, sizeof copy);
    CALL(cuStreamSynchronize, NULL);
}

int trial_job_main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        give_up("dlopen", dlerror());
    int version, devices;
    CALL(cuDriverGetVersion, &version);
    printf("driver=%d\n", version);
    CALL(cuInit, 0);
    CALL(cuDeviceGetCount, &devices);
    printf("devices=%d\n", devices);
    work();
    return EXIT_SUCCESS;
}
