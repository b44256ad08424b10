/* What a call does, judged by its name in CUDA's runtime, CUDA's driver or HIP. This only adds
 * detail: a call of any name is linked to the GPU operations that have its correlation ID. */
#pragma once

#include "format/records.h"

enum call_kind api_name_kind(const char *name);
/* Whether a call of no particular kind is known never to submit work. */
bool api_name_is_harmless(const char *name);
