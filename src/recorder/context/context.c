#include "recorder/context/context.h"

#include "recorder/context/ranges.h"
#include "recorder/context/unwinder.h"
#include "recorder/thread.h"

void context_start(void)
{
    unwinder_start();
}

void context_attach(struct thread_context *context)
{
    native_stacks_attach(&context->native);
}

void context_forget_definitions(struct thread_context *context)
{
    native_stacks_clear(&context->native);
}

void context_capture(struct thread *thread, struct context_fields *fields)
{
    fields->stack = native_stack_current(thread, &thread->context.native);
    fields->range = ranges_current(thread);
}
