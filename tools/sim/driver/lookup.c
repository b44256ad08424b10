/* Finding the driver's functions by name and CUDA version. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "driver.h"
#include "sim_names.h"

/* One row for each revision of a function, with the CUDA version that brought it. */
extern const struct sim_name driver_revisions[];

static void *find_export(const char *name, int revision, const char *suffix)
{
    char symbol[160];
    if (revision > 1)
        snprintf(symbol, sizeof symbol, "%s_v%d%s", name, revision, suffix);
    else
        snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = dlsym(driver, symbol);
    dlclose(driver);
    return function;
}

static void *find_revision(const char *name, int revision, bool per_thread)
{
    void *function = per_thread ? find_export(name, revision, "_ptsz") : NULL;
    if (!function && per_thread)
        function = find_export(name, revision, "_ptds");
    return function ? function : find_export(name, revision, "");
}

CUresult sim_cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                 CUdriverProcAddressQueryResult *status)
{
    if (!name || !function || version > CUDA_VERSION)
        return CUDA_ERROR_INVALID_VALUE;
    int known = 0, revision = 0;
    for (const struct sim_name *row = driver_revisions; row->name; row++) {
        if (!strcmp(row->name, name)) {
            known++;
            revision += row->value <= version;
        }
    }

    /* A library's constructor holds the loader's lock and may be waiting for ours. */
    driver_unlock();
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *function = revision ? find_revision(name, revision, per_thread) : NULL;
    driver_lock();

    if (status && *function)
        *status = CU_GET_PROC_ADDRESS_SUCCESS;
    else if (status)
        *status = known && !revision ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                     : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult sim_cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    TRY(sim_cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* NVIDIA's own libraries, and static cudart, reach undocumented functions this way. Only the
 * compilers can do without them. */
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    Dl_info info;
    const char *caller = dladdr(__builtin_return_address(0), &info) ? info.dli_fname : "a program";
    if (!strstr(caller, "libnvrtc") && !strstr(caller, "libnvJitLink"))
        sim_fail("%s needs the real driver: it has a static cudart, or is a library of NVIDIA's "
                 "that has no stand-in",
                 caller);
    *ppExportTable = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}
