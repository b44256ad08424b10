/* How cuDNN spells the values of its enumerations in JSON. */
#pragma once

#include <cudnn.h>

enum enumeration {
    DATA_TYPES,
    CONVOLUTION_MODES,
    POINTWISE_MODES,
    REDUCTIONS,
    REORDERINGS,
    KNOB_TYPES,
    OPERATION_TYPES,
};

/* Aborts on a value that is not simulated. */
const char *name_of(enum enumeration enumeration, int64_t value);

/* Returns -1 for NULL or an unknown name. */
int value_of(enum enumeration enumeration, const char *name);
