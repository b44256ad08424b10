/* The families of findings, one file each. analysis.c lists them. */
#pragma once

#include "findings/finding.h"

/* What the recording itself lacks, and why. */
struct detector coverage_detector(struct pool *pool);
/* Work whose launches torch.profiler's window missed. */
struct detector before_window_detector(struct pool *pool);
/* capture-invalidated */
struct detector broken_capture_detector(struct pool *pool);
/* cuda-error, allocation-retried */
struct detector error_detector(struct pool *pool);
