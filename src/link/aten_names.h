/* PyTorch's operator names, as torch.profiler spells them, from the symbols of native frames. */
#pragma once

#include "base/pool.h"

/* "aten::addmm" or "ConvolutionBackward0". NULL if the function is not an operator's entry. */
const char *pytorch_operator_name(struct pool *pool, const char *symbol);
