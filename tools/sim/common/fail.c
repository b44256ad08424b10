/* Loud failure, shared by all stand-ins. */
#include "sim_fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void sim_fail(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "simgpu: %s\n", message);
    abort();
}

void sim_unreviewed(const char *function)
{
    sim_fail("%s is not simulated", function);
}
