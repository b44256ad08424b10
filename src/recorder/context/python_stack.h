/* The ID of the calling thread's Python stack.
 *
 * Frames are cached by code object and instruction. Code objects are freed and their addresses
 * reused, so a hit must also match the code's version number, or where there is none (before 3.12)
 * a copy of everything that the frame was decoded from. */
#pragma once

#include "base/pool.h"

struct thread;

/* A zeroed one is empty. */
struct python_stacks {
    struct map frames; /* to entries, by position */
    struct pool entries;
    size_t entry_bytes;
};

void python_stacks_clear(struct python_stacks *stacks);

/* Zero if the thread has no Python frames. Of a deep stack, the innermost frames are kept. */
uint32_t python_stack_current(struct thread *thread, struct python_stacks *stacks);
