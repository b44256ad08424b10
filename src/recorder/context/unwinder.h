/* Walks a native stack with libunwind, which sees memory only through us.
 * It can read the thread's stack and the loaded modules and nothing else, so it never probes memory
 * through its pipe, and every stack word that decided the result is known afterwards. */
#pragma once

#include "recorder/context/modules.h"

enum {
    UNWIND_MAX_FRAMES = 128,
    UNWIND_MAX_READS = 3 * UNWIND_MAX_FRAMES
};

/* Where a walk begins: in the caller of a function that keeps a frame pointer. */
struct unwind_origin {
    const uintptr_t *frame;     /* holds the caller's frame pointer, then the return address */
    struct address_range stack; /* from the caller's stack pointer upwards */
};

struct stack_read {
    const uintptr_t *address;
    uintptr_t value;
};

struct unwound_stack {
    size_t frame_count;
    struct unwound_frame {
        uintptr_t address;
        const struct module *module;
    } frames[UNWIND_MAX_FRAMES]; /* innermost first, without the recorder's own */
    size_t read_count;
    struct stack_read reads[UNWIND_MAX_READS]; /* in order */
};

/* Loads libunwind, or notes why there will be no native stacks. */
void unwinder_start(void);
bool unwinder_is_available(void);

/* One thread walks at a time: the result is valid until unwinder_release. */
const struct unwound_stack *unwinder_walk(struct unwind_origin origin);
void unwinder_release(void);
