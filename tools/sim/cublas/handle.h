/* What a cublasHandle_t points to. */
#pragma once

#include <cublas_v2.h>

#include "product.h"

struct cublasContext {
    CUstream stream;
    cublasMath_t math_mode;
    cublasPointerMode_t pointer_mode;
    void *workspace; /* the caller's, else own_workspace */
    void *own_workspace;
};
