/* Device, pinned and managed memory. All of it is host memory that costs nothing until touched. */
#pragma once

#include "task.h"

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct region region;
};

/* Allocates in the thread's context. */
CUresult memory_allocate(void **address, size_t bytes, enum sim_memory kind);
/* Device addresses that count for nothing until cuMemCreate pays for what is mapped there. */
CUresult memory_reserve(void **address, size_t bytes);
CUresult memory_charge(CUdevice device, size_t bytes);
void memory_refund(CUdevice device, size_t bytes);
void memory_free(void *address);
void memory_free_all(CUcontext context);

/* Unknown addresses are pageable. */
struct sim_location memory_locate(const void *address);
/* Whether the range lies within one allocation. */
bool memory_holds(const void *address, size_t bytes);
/* The same for a box, which must not be empty. */
bool memory_holds_region(const struct region *region, const struct extent *extent);
