/* The reason why an operation failed, in words for the user. */
#pragma once

#include <stdbool.h>

struct error {
    char message[1024];
};

/* Returns false, so that a function can end with `return fail(error, ...)`. */
bool fail(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
