/* What every part of the cuDNN stand-in uses: the handle, the version and the last error. */
#pragma once

#include <cudnn.h>

#include "sim_base.h"
#include "work.h"

struct cudnnContext {
    CUstream stream;
};

/* As 91900 for 9.19.0. SIMGPU_CUDNN_VERSION sets it. */
int library_version(void);

/* Keeps `reason` for cudnnGetLastErrorString, and returns `status`. */
cudnnStatus_t refuse(cudnnStatus_t status, const char *reason);

cudnnStatus_t status_of(CUresult result);
cudnnStatus_t submit(cudnnHandle_t handle, const struct sim_work *work, void *workspace);
