/* A tool for CUDA_INJECTION64_PATH. The probe that the driver loads it into does the work. */
#include "probes.h"

int InitializeInjection(void)
{
    on_injection();
    return 1;
}
