/* Preloaded into a job, this reads the JSON of each cuDNN plan that runs, as the recorder would,
 * and prints the greatest size and time at exit. One thread at a time may run plans. */
#include <cudnn.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct {
    unsigned plans, unreadable;
    int64_t bytes;
    double milliseconds;
} worst;

/* Python loads cuDNN outside the global scope, where RTLD_NEXT would look. */
static void *real(const char *name)
{
    void *library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) {
        fprintf(stderr, "plan_timer: cuDNN 9 is not loaded, or lacks %s\n", name);
        exit(EXIT_FAILURE);
    }
    return function;
}

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void read_plan(cudnnBackendDescriptor_t plan)
{
    const cudnnBackendAttributeName_t name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    __typeof__(cudnnBackendGetAttribute) *get = real("cudnnBackendGetAttribute");
    double start = milliseconds();
    int64_t size = 0;
    cudnnStatus_t status = get(plan, name, CUDNN_TYPE_CHAR, 0, &size, NULL);
    char *json = status == CUDNN_STATUS_SUCCESS && size > 0 ? calloc((size_t)size + 1, 1) : NULL;
    if (json)
        status = get(plan, name, CUDNN_TYPE_CHAR, size, &(int64_t){0}, json);
    double spent = milliseconds() - start;

    worst.plans++;
    worst.unreadable += !json || status != CUDNN_STATUS_SUCCESS || !strstr(json, "operationGraph");
    worst.bytes = size > worst.bytes ? size : worst.bytes;
    worst.milliseconds = spent > worst.milliseconds ? spent : worst.milliseconds;
    free(json);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack)
{
    __typeof__(cudnnBackendExecute) *execute = real("cudnnBackendExecute");
    read_plan(executionPlan);
    return execute(handle, executionPlan, variantPack);
}

__attribute__((destructor)) static void tell(void)
{
    if (worst.plans)
        printf("plan_json_readable=%s\nplan_json_bytes=%" PRId64 "\nplan_json_milliseconds=%.2f\n",
               worst.unreadable ? "no" : "yes", worst.bytes, worst.milliseconds);
}
