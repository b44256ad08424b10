/* Keeps secrets out of a trace, which people attach to bug reports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether this NAME=value entry is one of the few that bear on how a job runs. */
bool redact_allows_variable(const char *entry);

/* Copies one word of a command line with its secrets masked. `previous` is the word before it,
 * or NULL. */
void redact_argument(const char *previous, const char *word, char *out, size_t size);
