/* The kernels and variables that nvcc's start-up code registers. They load at first use. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime.h"

struct binary {
    const void *image;
    CUlibrary library;
    struct sim_list symbols;
};

struct symbol {
    struct binary *binary;
    const void *host_address;
    const char *name;
    bool is_variable;
    size_t bytes;
    void *loaded; /* the kernel handle, or the variable's device address */
};

/* Recursive, because loading makes driver calls, whose callbacks may call the runtime. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct sim_map by_host_address;
static struct sim_map by_kernel;

static void reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_lock);
}

void **__cudaRegisterFatBinary(void *image)
{
    struct binary *binary = sim_alloc(sizeof *binary);
    binary->image = image;
    return (void **)binary;
}

void __cudaRegisterFatBinaryEnd(void **handle)
{
}

/* CUDA 12 has no callback for it. */
#define INIT_MODULE_CALLBACK 501

char __cudaInitModule(void **handle)
{
    /* CUPTI's clients are shown a result of one byte, with anything behind it. */
    char result[sizeof(int)] = {0, 1, 2, 3};
    struct sim_call call = {.result = result, .silent = SIM_CUDA_MAJOR == 12};
    static const struct sim_api api = {SIM_RUNTIME, INIT_MODULE_CALLBACK, "__cudaInitModule"};
    call.api = &api;
    simgpu_init();
    simgpu_call_enter(&call);
    result[0] = (char)(simgpu_ensure_context() == CUDA_SUCCESS);
    simgpu_call_exit(&call);
    return result[0];
}

static void add_symbol(struct symbol description)
{
    struct symbol *symbol = sim_alloc(sizeof *symbol);
    *symbol = description;
    pthread_mutex_lock(&lock);
    sim_list_add(&symbol->binary->symbols, symbol);
    sim_map_put(&by_host_address, symbol->host_address, symbol);
    pthread_mutex_unlock(&lock);
}

void __cudaRegisterFunction(void **handle, const char *stub, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size)
{
    add_symbol((struct symbol){(struct binary *)handle, stub, name});
}

void __cudaRegisterVar(void **handle, char *shadow, char *device_address, const char *name,
                       int external, size_t bytes, int constant, int global)
{
    add_symbol((struct symbol){(struct binary *)handle, shadow, name, true, bytes});
}

/* This runs at exit, so it leaves the driver alone. */
void __cudaUnregisterFatBinary(void **handle)
{
    struct binary *binary = (struct binary *)handle;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < binary->symbols.count; i++) {
        struct symbol *symbol = binary->symbols.items[i];
        if (sim_map_get(&by_host_address, symbol->host_address) == symbol)
            sim_map_remove(&by_host_address, symbol->host_address);
        sim_map_remove(&by_kernel, symbol->loaded);
        free(symbol);
    }
    pthread_mutex_unlock(&lock);
    sim_list_finish(&binary->symbols);
    free(binary);
}

static CUresult load_kernel(struct symbol *symbol)
{
    struct binary *binary = symbol->binary;
    if (!binary->library)
        TRY(cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0, NULL, NULL, 0));
    TRY(cuLibraryGetKernel((CUkernel *)&symbol->loaded, binary->library, symbol->name));
    sim_map_put(&by_kernel, symbol->loaded, symbol);
    return CUDA_SUCCESS;
}

/* Loading must not break a capture, so the allocation is made in relaxed mode. */
static CUresult load_variable(struct symbol *symbol)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    CUresult result = cuMemAlloc((CUdeviceptr *)&symbol->loaded, symbol->bytes);
    cuThreadExchangeStreamCaptureMode(&mode);
    return result;
}

/* Gives a copy of the loaded symbol, or all zeros if none is registered at that address. */
static CUresult load(struct symbol *copy, const void *host_address)
{
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    struct symbol *symbol = sim_map_get(&by_host_address, host_address);
    if (symbol && !symbol->loaded)
        result = symbol->is_variable ? load_variable(symbol) : load_kernel(symbol);
    *copy = symbol ? *symbol : (struct symbol){0};
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t find_kernel(CUfunction *kernel, const void *function)
{
    struct symbol symbol;
    TRY(load(&symbol, function));
    if (symbol.loaded ? symbol.is_variable : !simgpu_kernel_name(function))
        return cudaErrorInvalidDeviceFunction;
    *kernel = symbol.loaded ? symbol.loaded : (CUfunction)function;
    return cudaSuccess;
}

bool is_own_kernel(const void *kernel)
{
    pthread_mutex_lock(&lock);
    bool own = sim_map_get(&by_kernel, kernel);
    pthread_mutex_unlock(&lock);
    return own;
}

const char *kernel_name(const void *function)
{
    pthread_mutex_lock(&lock);
    const struct symbol *symbol = sim_map_get(&by_host_address, function);
    const char *name = symbol ? symbol->name : NULL;
    pthread_mutex_unlock(&lock);
    return name ? name : simgpu_kernel_name(function);
}

cudaError_t find_variable(void **address, const void *shadow, size_t offset, size_t bytes)
{
    struct symbol symbol;
    TRY(load(&symbol, shadow));
    if (!symbol.is_variable)
        return cudaErrorInvalidSymbol;
    if (offset > symbol.bytes || bytes > symbol.bytes - offset)
        return cudaErrorInvalidValue;
    *address = (char *)symbol.loaded + offset;
    return cudaSuccess;
}

cudaError_t sim_cudaGetSymbolAddress(void **address, const void *shadow)
{
    return find_variable(address, shadow, 0, 0);
}

cudaError_t sim_cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    return find_kernel((CUfunction *)kernel, function);
}

cudaError_t sim_cudaGetFuncBySymbol(cudaFunction_t *kernel, const void *function)
{
    return find_kernel(kernel, function);
}

cudaError_t sim_cudaLibraryLoadData(cudaLibrary_t *library, const void *image,
                                    enum cudaJitOption *jit_options, void **jit_values,
                                    unsigned jit_count, enum cudaLibraryOption *options,
                                    void **values, unsigned count)
{
    return cuLibraryLoadData(library, image, (CUjit_option *)jit_options, jit_values, jit_count,
                             (CUlibraryOption *)options, values, count);
}

cudaError_t sim_cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name)
{
    return cuLibraryGetKernel(kernel, library, name);
}

cudaError_t sim_cudaLibraryUnload(cudaLibrary_t library)
{
    return cuLibraryUnload(library);
}
