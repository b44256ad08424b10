/* Modules, libraries and their kernels. A CUlibrary is a CUmodule, and a CUkernel a CUfunction. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

enum {
    GLOBAL_SIZE = 64 << 10
};

__typeof__(cuMemAlloc_v2) sim_cuMemAlloc_v2;

struct CUmod_st {
    /* PTX says which kernels exist. A binary image is taken to hold whichever is asked for. */
    bool is_ptx;
    struct sim_list kernels;
};

/* Of the kernel that was unloaded last, whose address the next one may take. */
static const char *unloaded_name;

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;
    for (; *name; name++)
        hash = hash * 31 + (unsigned char)*name;
    return sim_random(&hash);
}

static CUfunction kernel_create(CUmodule module, const char *name)
{
    CUfunction kernel = handle_create(HANDLE_FUNCTION, sizeof *kernel);
    kernel->name = sim_intern(name);
    kernel->module = module;
    kernel->stale_name = sim_switch_number(SIMGPU_STALE_KERNEL_NAMES) ? unloaded_name : NULL;
    unloaded_name = NULL;
    kernel->base_duration = 1500 + hash_name(name) % 1500;
    if (sim_switch_matches(SIMGPU_SLOW_KERNEL, name))
        kernel->least_duration = sim_switch_number(SIMGPU_SLOW_NS);
    if (sim_switch_matches(SIMGPU_HANG_KERNEL, name))
        kernel->fate = KERNEL_HANGS;
    else if (sim_switch_matches(SIMGPU_FAULT_KERNEL, name))
        kernel->fate = KERNEL_FAULTS;
    kernel->launches_internally = sim_switch_matches(SIMGPU_INTERNAL_LAUNCH, name);
    kernel->attributes[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024;
    kernel->attributes[CU_FUNC_ATTRIBUTE_NUM_REGS] = 32;
    kernel->attributes[CU_FUNC_ATTRIBUTE_PTX_VERSION] = 90;
    kernel->attributes[CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 90;
    kernel->attributes[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 49152;
    return kernel;
}

static CUfunction find_kernel(CUmodule module, const char *name)
{
    name = sim_intern(name);
    for (size_t i = 0; i < module->kernels.count; i++) {
        CUfunction kernel = module->kernels.items[i];
        if (kernel->name == name)
            return kernel;
    }
    if (module->is_ptx)
        return NULL;
    CUfunction kernel = kernel_create(module, name);
    sim_list_add(&module->kernels, kernel);
    return kernel;
}

CUfunction simgpu_kernel(const char *name)
{
    static struct CUmod_st library_kernels;
    driver_lock();
    CUfunction kernel = find_kernel(&library_kernels, name);
    driver_unlock();
    return kernel;
}

const char *simgpu_kernel_name(const void *handle)
{
    if (!driver_is_ready())
        return NULL;
    driver_lock();
    const struct CUfunc_st *kernel = handle;
    const char *name = handle_is(handle, HANDLE_FUNCTION) ? kernel->name : NULL;
    driver_unlock();
    return name;
}

static bool is_binary(const char *image)
{
    static const char *const signatures[] = {
        "\177ELF",          /* cubin */
        "\x50\xed\x55\xba", /* fat binary */
        "\xb1\x43\x62\x46", /* nvcc's wrapper of a fat binary */
    };
    for (size_t i = 0; i < sizeof signatures / sizeof *signatures; i++)
        if (!strncmp(image, signatures[i], 4))
            return true;
    return false;
}

static void add_ptx_kernels(CUmodule module, const char *ptx)
{
    while ((ptx = strstr(ptx, ".entry"))) {
        ptx += strlen(".entry");
        ptx += strspn(ptx, " \t\r\n");
        size_t length = strcspn(ptx, " \t\r\n({");
        char *name = memcpy(sim_alloc(length + 1), ptx, length);
        sim_list_add(&module->kernels, kernel_create(module, name));
        free(name);
    }
}

static CUresult module_create(CUmodule *module, const char *image)
{
    if (!module || !image)
        return CUDA_ERROR_INVALID_VALUE;
    bool is_ptx = !is_binary(image);
    if (is_ptx && !strstr(image, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    *module = handle_create(HANDLE_MODULE, sizeof **module);
    (*module)->is_ptx = is_ptx;
    if (is_ptx)
        add_ptx_kernels(*module, image);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleLoadData(CUmodule *module, const void *image)
{
    CUcontext context;
    TRY(context_get(&context));
    return module_create(module, image);
}

CUresult sim_cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                                CUjit_option *options, void **values)
{
    return sim_cuModuleLoadData(module, image);
}

CUresult sim_cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return sim_cuModuleLoadData(module, image);
}

CUresult sim_cuModuleLoad(CUmodule *module, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    /* Up to the first zero byte is all of a PTX file, and enough of a binary one. */
    char *image = NULL;
    size_t capacity = 0;
    bool has_content = getdelim(&image, &capacity, '\0', file) > 0;
    fclose(file);
    CUresult result = has_content ? sim_cuModuleLoadData(module, image) : CUDA_ERROR_INVALID_IMAGE;
    free(image);
    return result;
}

CUresult sim_cuModuleUnload(CUmodule module)
{
    TRY(handle_check(module, HANDLE_MODULE));
    for (size_t i = 0; i < module->kernels.count; i++) {
        CUfunction kernel = module->kernels.items[i];
        unloaded_name = kernel->name;
        handle_revoke(kernel);
        free(kernel);
    }
    sim_list_finish(&module->kernels);
    handle_revoke(module);
    free(module);
    return CUDA_SUCCESS;
}

CUresult sim_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    TRY(handle_check(module, HANDLE_MODULE));
    *function = find_kernel(module, name);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* Images are not read, so a variable has an invented size, and no value between two lookups. */
CUresult sim_cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                                  const char *name)
{
    TRY(handle_check(module, HANDLE_MODULE));
    if (size)
        *size = GLOBAL_SIZE;
    return address ? sim_cuMemAlloc_v2(address, GLOBAL_SIZE) : CUDA_SUCCESS;
}

CUresult sim_cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    *mode = CU_MODULE_LAZY_LOADING;
    return CUDA_SUCCESS;
}

CUresult sim_cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count)
{
    return module_create((CUmodule *)library, image);
}

CUresult sim_cuLibraryUnload(CUlibrary library)
{
    return sim_cuModuleUnload((CUmodule)library);
}

CUresult sim_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return sim_cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}

CUresult sim_cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    TRY(handle_check(library, HANDLE_MODULE));
    *module = (CUmodule)library;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncGetName(const char **name, CUfunction kernel)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetName(const char **name, CUkernel kernel)
{
    return sim_cuFuncGetName(name, (CUfunction)kernel);
}

CUresult sim_cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction kernel)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    if ((unsigned)attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    *value = kernel->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult sim_cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                                  CUdevice device)
{
    return sim_cuFuncGetAttribute(value, attribute, (CUfunction)kernel);
}

CUresult sim_cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    if (attribute < CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
        attribute >= CU_FUNC_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    kernel->attributes[attribute] = value;
    return CUDA_SUCCESS;
}

CUresult sim_cuFuncSetCacheConfig(CUfunction kernel, CUfunc_cache preference)
{
    return handle_check(kernel, HANDLE_FUNCTION);
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction kernel,
                                                                  int block_size,
                                                                  size_t shared_bytes,
                                                                  unsigned flags)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    if (block_size <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    *blocks = block_size < 64 ? 32 : 2048 / block_size;
    return CUDA_SUCCESS;
}

CUresult sim_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel,
                                                         int block_size, size_t shared_bytes)
{
    return sim_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, block_size,
                                                                    shared_bytes, 0);
}

CUresult sim_cuOccupancyMaxActiveClusters(int *clusters, CUfunction kernel,
                                          const CUlaunchConfig *config)
{
    TRY(handle_check(kernel, HANDLE_FUNCTION));
    *clusters = 16;
    return CUDA_SUCCESS;
}

/* Only kernels read a tensor map, and they do not run. */
CUresult sim_cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                    void *address, const cuuint64_t *sizes,
                                    const cuuint64_t *strides, const cuuint32_t *box,
                                    const cuuint32_t *element_strides,
                                    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    memset(map, 0, sizeof *map);
    return CUDA_SUCCESS;
}
