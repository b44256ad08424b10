/* The ID of every finding. Users name them in --fail-on, so a released one never changes. */
#pragma once

#include <stddef.h>

/* In alphabetical order, and ending in NULL. A test holds docs/findings.md to this list. */
extern const char *const finding_ids[];

/* The ID that is spelled by the first `length` bytes of `text`, or NULL. */
const char *finding_id_find(const char *text, size_t length);
