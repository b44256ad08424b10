/* Writes a linked trace as the JSON that torch.profiler writes. */
#pragma once

#include "base/error.h"
#include "read/trace.h"

/* A path that is a folder, or ends in a slash, gets one file per process. */
bool kineto_export(struct trace *trace, const char *path, struct error *error);
