/* Loads libcuda privately at the first call into it, as NVIDIA's libraries do. */
#include "driver_loader.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#include "sim_fail.h"

void *sim_driver_function(void *_Atomic *cache, const char *name)
{
    /* Acquire and release order the driver's loading before another thread's call into it. */
    void *function = atomic_load_explicit(cache, memory_order_acquire);
    if (function)
        return function;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    function = driver ? dlsym(driver, name) : NULL;
    if (!function)
        sim_fail("cannot reach the simulated driver: %s", dlerror());
    atomic_store_explicit(cache, function, memory_order_release);
    return function;
}
