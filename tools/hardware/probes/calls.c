/* Probes of start-up, of API callbacks and of correlation IDs. */
#include <cublas_v2.h>
#include <dlfcn.h>
#include <inttypes.h>

#include "observer.h"
#include "probes.h"

static bool injected;

static bool sees_a_launch(void)
{
    load_kernels();
    LAUNCH(alpha, 0);
    collect();
    return find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel") && find_kernel("alpha");
}

static void tell_first_id(const char *fact)
{
    EXPECT(seen.call_count > 0, true);
    tell(fact, "%" PRIu32, seen.calls[0].correlation);
}

void probe_early_start(void)
{
    observe_calls();
    observe_kernels();
    tell_whether("works_before_cuinit", sees_a_launch());
    tell_first_id("first_id");
    OK(cuptiUnsubscribe(subscriber));
    forget();
    observe_calls();
    OK(cudaDeviceSynchronize());
    tell_first_id("first_id_after_unsubscribing");
}

void on_injection(void)
{
    injected = true;
    observe_calls();
    observe_kernels();
}

void probe_injection(void)
{
    OK(cuInit(0));
    tell_whether("injected_in_cuinit", injected);
    tell_whether("works_from_injection", injected && sees_a_launch());
}

static bool launch_joins_its_record(void)
{
    forget();
    LAUNCH(alpha, 0);
    collect();
    const struct seen_call *call = find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel");
    const struct seen_record *kernel = find_kernel("alpha");
    return call && kernel && kernel->correlation == call->correlation;
}

static void launch_through_driver(void)
{
    CUfunction function;
    OK(cuKernelGetFunction(&function, (CUkernel)alpha));
    forget();
    OK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
}

void probe_correlation(void)
{
    observe_everything();
    tell_whether("ids_without_api_kinds", launch_joins_its_record());
    const struct seen_call *outer = find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel");
    const struct seen_call *inner = find_call(CUPTI_CB_DOMAIN_DRIVER_API, "cuLaunchKernel");
    tell_whether("nested_call_has_callback", inner);
    tell_whether("nested_call_shares_id",
                 outer && (!inner || inner->correlation == outer->correlation));
    tell_whether("unwinds_from_runtime_callback", outer && outer->unwound);

    launch_through_driver();
    tell_whether("unwinds_from_driver_callback", seen.call_count && seen.calls[0].unwound);
    collect();

    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_RUNTIME));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    tell_whether("ids_with_api_kinds", launch_joins_its_record());
}

static void CUPTIAPI keep_id(void *id, CUpti_CallbackDomain domain, CUpti_CallbackId callback,
                             const void *data)
{
    (void)domain, (void)callback;
    *(uint32_t *)id = ((const CUpti_CallbackData *)data)->correlationId;
}

/* No call sets the counter, so the only way to the wrap is through every ID before it. */
void probe_wrap(void)
{
    enum {
        CALLS_TO_TIME = 100000
    };
    static uint32_t id;
    OK(cuInit(0));
    OK(cuptiSubscribe(&subscriber, keep_id, &id));
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    uint64_t start = now(CLOCK_MONOTONIC);
    for (uint64_t calls = 1;; calls++) {
        uint32_t before = id;
        OK(cuDeviceGetCount(&(int){0}));
        if (id < before) {
            tell("id_after_wrap", "%" PRIu32, id);
            return;
        }
        if (calls % CALLS_TO_TIME)
            continue;
        double spent = (double)(now(CLOCK_MONOTONIC) - start) / 1e9;
        double needed = spent + spent / (double)calls * (UINT32_MAX - id);
        if (needed > allowed_seconds) {
            tell("id_after_wrap", "unknown: the wrap is about %.0f s of calls away", needed);
            return;
        }
    }
}

#if CUDA_VERSION >= 13000
void launch_with_chevrons(void);

void probe_chevrons(void)
{
    observe_everything();
    launch_with_chevrons();
    collect();
    const struct seen_call *outer = find_call(CUPTI_CB_DOMAIN_RUNTIME_API, "cudaLaunchKernel");
    if (outer)
        tell("chevron_callback", "%" PRIu32, outer->id);
    else
        tell("chevron_callback", "none");
    tell_whether("chevron_has_driver_callback",
                 find_call(CUPTI_CB_DOMAIN_DRIVER_API, "cuLaunchKernel"));
}
#endif

/* cuBLAS is loaded here so that the other probes run without it. */
static void multiply(void)
{
    enum {
        LARGEST = 2048
    };
    char soname[32];
    snprintf(soname, sizeof soname, "libcublas.so.%d", CUDA_VERSION / 1000);
    void *library = dlopen(soname, RTLD_LAZY), *memory;
    __typeof__(cublasCreate_v2) *create = library ? dlsym(library, "cublasCreate_v2") : NULL;
    __typeof__(cublasSgemm_v2) *gemm = library ? dlsym(library, "cublasSgemm_v2") : NULL;
    if (!create || !gemm) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    static cublasHandle_t handle;
    size_t elements = (size_t)LARGEST * LARGEST;
    OK(cudaMalloc(&memory, 2 * elements * sizeof(float)));
    OK(cuptiEnableAllDomains(0, subscriber));
    OK(create(&handle));
    collect();
    forget();
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
    OK(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));
    float *in = memory, *out = in + elements;
    for (int side = 8; side <= LARGEST; side *= 4)
        OK(gemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &(float){1}, in, side, in, side,
                &(float){0}, out, side));
}

static const struct seen_call *call_with_id(uint32_t correlation)
{
    EACH_CALL(call)
        if (call->correlation == correlation)
            return call;
    return NULL;
}

static bool has_internal_launch(uint32_t correlation)
{
    EACH_RECORD(record)
        if (record->kind == CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API &&
            record->correlation == correlation)
            return true;
    return false;
}

void probe_cublas(void)
{
    observe_everything();
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API));
    /* Whether IDs depend on this kind is another probe's question. */
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_DRIVER));
    multiply();
    collect();
    const char *internal = "none", *unfamiliar = "none";
    bool explained = find_kernel(""), unwound = true;
    EACH_RECORD(record) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            continue;
        const struct seen_call *call = call_with_id(record->correlation);
        if (call) {
            unwound &= call->unwound;
            unfamiliar = strstr(call->name, "Launch") ? unfamiliar : call->name;
        } else {
            explained &= has_internal_launch(record->correlation);
            internal = record->name;
        }
    }
    tell_whether("every_kernel_has_a_launch", explained);
    tell("kernel_without_callback", "%s", internal);
    tell("unfamiliar_launch_call", "%s", unfamiliar);
    tell_whether("unwinds_through_cublas", unwound);
}

void probe_foreign_event(void)
{
    int devices;
    cudaEvent_t event;
    OK(cudaGetDeviceCount(&devices));
    if (devices < 2) {
        tell("error_for_foreign_event", "unknown: it takes two devices");
        return;
    }
    OK(cudaEventCreate(&event));
    OK(cudaSetDevice(1));
    tell("error_for_foreign_event", "%d", cudaEventRecord(event, new_stream()));
}

void probe_reload(void)
{
    observe_everything();
    for (const char *const *name = (const char *[]){"old", "new", NULL}; *name; name++) {
        cudaKernel_t kernel;
        cudaLibrary_t library = load_kernel(&kernel, *name, "");
        forget();
        LAUNCH(kernel, 0);
        collect();
        OK(cudaLibraryUnload(library));
    }
    tell_whether("names_survive_reload", find_kernel("new"));
}

void probe_fabric(void)
{
    OK(cudaFree(NULL));
    CUmemAllocationProp properties = {
        CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_FABRIC, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUresult result = cuMemCreate(&(CUmemGenericAllocationHandle){0}, 2 << 20, &properties, 0);
    tell("fabric_refusal", result ? "%d" : "unknown: this machine has a fabric", result);
}
