/* Late binding to libcuda, for the forwarders that generate/imports.py writes. */
#pragma once

/* Returns the driver's function `name`, and keeps it in `cache` for the next call. */
void *sim_driver_function(void *_Atomic *cache, const char *name);
