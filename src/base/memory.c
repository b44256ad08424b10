#include "base/memory.h"

#include <stdlib.h>

void (*memory_exhausted)(void);

static void *checked(void *memory)
{
    if (!memory && memory_exhausted)
        memory_exhausted();
    return memory;
}

void *memory_zeroed(size_t size)
{
    return checked(calloc(1, size ? size : 1));
}

void *memory_resize(void *old, size_t size)
{
    return checked(realloc(old, size ? size : 1));
}
