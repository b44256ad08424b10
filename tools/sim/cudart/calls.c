/* What surrounds every runtime call: lazy start-up, callbacks and the last error. */
#include <cupti_runtime_cbid.h>

#include "entry.h"
#include "runtime.h"
#include "sim_names.h"
#include "sim_switches.h"

extern const struct sim_name runtime_errors[];

static _Thread_local cudaError_t last_error;

static bool needs_context(const struct sim_api *api)
{
    switch (api->callback_id) {
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceCount_v3020:
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceProperties_v3020:
#if SIM_CUDA_MAJOR == 12
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceProperties_v2_v12000:
#else
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDeviceProperties_v12000:
#endif
    case CUPTI_RUNTIME_TRACE_CBID_cudaDeviceGetAttribute_v5000:
    case CUPTI_RUNTIME_TRACE_CBID_cudaDeviceGetPCIBusId_v4010:
    case CUPTI_RUNTIME_TRACE_CBID_cudaDeviceCanAccessPeer_v4000:
    case CUPTI_RUNTIME_TRACE_CBID_cudaPointerGetAttributes_v4000:
    case CUPTI_RUNTIME_TRACE_CBID_cudaThreadExchangeStreamCaptureMode_v10010:
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDriverEntryPoint_v11030:
    case CUPTI_RUNTIME_TRACE_CBID_cudaGetDriverEntryPointByVersion_v12050:
        return false;
    default:
        return true;
    }
}

/* CUDA 13 has callback IDs for the calls that <<<>>> becomes, but nothing says that they fire. */
static void choose_chevron_callback(struct sim_call *call)
{
    static const struct sim_api classic[] = {
        {SIM_RUNTIME, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, "cudaLaunchKernel"},
        {SIM_RUNTIME, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_ptsz_v7000, "cudaLaunchKernel_ptsz",
         true},
    };
    if (sim_switch_is(SIMGPU_CHEVRON_CALLBACK, "505"))
        call->params = NULL;
    else if (call->kernel && sim_switch_is(SIMGPU_CHEVRON_CALLBACK, "211"))
        call->api = &classic[call->api->per_thread];
    else
        call->silent = true;
}

int entry_begin(struct sim_call *call)
{
    /* The driver comes first, so that an injected tool sees even the first call. */
    CUresult started = simgpu_init();
    call->silent = !call->api->callback_id;
    if (call->api->name[0] == '_')
        choose_chevron_callback(call);
    if (call->kernel && !started)
        call->symbol = kernel_name(call->kernel);
    simgpu_call_enter(call);
    return !started && needs_context(call->api) ? simgpu_ensure_context() : started;
}

void entry_end(struct sim_call *call, int result)
{
    if (call->api->callback_id == CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020)
        last_error = cudaSuccess;
    else if (result && result != cudaErrorNotReady)
        last_error = result;
    simgpu_call_exit(call);
}

/* A fault shows here too, though no call has met it yet. */
cudaError_t sim_cudaPeekAtLastError(void)
{
    return last_error ? last_error : (cudaError_t)simgpu_context_fault();
}

cudaError_t sim_cudaGetLastError(void)
{
    return sim_cudaPeekAtLastError();
}

const char *cudaGetErrorName(cudaError_t error)
{
    const char *name = sim_name_of(runtime_errors, error);
    return name ? name : "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text = sim_error_text(error);
    return text ? text : cudaGetErrorName(error);
}

cudaError_t cudaRuntimeGetVersion(int *runtimeVersion)
{
    if (!runtimeVersion)
        return cudaErrorInvalidValue;
    *runtimeVersion = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    return cuDriverGetVersion(driverVersion);
}

cudaError_t sim_cudaGetDriverEntryPointByVersion(const char *name, void **function,
                                                 unsigned version, unsigned long long flags,
                                                 enum cudaDriverEntryPointQueryResult *status)
{
    return cuGetProcAddress_v2(name, function, version, flags,
                               (CUdriverProcAddressQueryResult *)status);
}

cudaError_t sim_cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                        enum cudaDriverEntryPointQueryResult *status)
{
    return sim_cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}
