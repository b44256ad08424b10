/* CUDA arrays, laid out as plain rows. */
#include <stdlib.h>
#include <sys/param.h>

#include "memory.h"
#include "stream.h"

static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        sim_fail("array format %d is not simulated", format);
    }
}

CUresult sim_cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    TRY(capture_check_unsafe_call());
    size_t element_bytes = channel_bytes(descriptor->Format) * descriptor->NumChannels;
    size_t pitch = descriptor->Width * element_bytes;
    size_t slice_pitch = pitch * MAX(descriptor->Height, 1);
    void *base;
    TRY(memory_allocate(&base, slice_pitch * MAX(descriptor->Depth, 1), SIM_ARRAY));
    *array = handle_create(HANDLE_ARRAY, sizeof **array);
    **array = (struct CUarray_st){*descriptor, {base, pitch, slice_pitch}};
    return CUDA_SUCCESS;
}

CUresult sim_cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    CUDA_ARRAY3D_DESCRIPTOR descriptor = {flat->Width, flat->Height, 0, flat->Format,
                                          flat->NumChannels};
    return sim_cuArray3DCreate_v2(array, &descriptor);
}

CUresult sim_cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array)
{
    TRY(handle_check(array, HANDLE_ARRAY));
    *descriptor = array->descriptor;
    return CUDA_SUCCESS;
}

CUresult sim_cuArrayDestroy(CUarray array)
{
    CUcontext context;
    TRY(context_get(&context));
    TRY(handle_check(array, HANDLE_ARRAY));
    TRY(capture_check_unsafe_call());
    handle_revoke(array);
    CUresult result = engine_wait_for_context(context);
    memory_free(array->region.base);
    free(array);
    return result;
}
