/* Allocation for code that both sides share: the recorder survives failure, the command exits. */
#pragma once

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Called when an allocation fails. A program whose handler does not return never sees NULL. */
extern void (*memory_exhausted)(void);

void *memory_zeroed(size_t size);
void *memory_resize(void *old, size_t size);
