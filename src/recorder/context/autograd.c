#include "recorder/context/autograd.h"

#include "base/text.h"
#include "recorder/hot.h"
#include "recorder/thread.h"

enum {
    INDEX_BITS = 18,
    /* Odd, and far from any simple fraction of the table, so that threads start well apart. */
    THREAD_STRIDE = 162013,
};

/* The latest nodes of all threads, each as a tag above its stack's ID. Index and tag together
 * identify the node, so one that has been overwritten is unknown, never wrong. */
static _Atomic uint64_t origins[1 << INDEX_BITS];

static _Atomic uint64_t *entry_of(uint64_t sequence)
{
    return &origins[(sequence + SEQUENCE_THREAD(sequence) * THREAD_STRIDE) % (1 << INDEX_BITS)];
}

static uint64_t tag_of(uint64_t sequence)
{
    return SEQUENCE_THREAD(sequence) << 16 | (uint16_t)(sequence >> INDEX_BITS);
}

static uint32_t origin_of(uint64_t sequence)
{
    /* Relaxed: an entry is one word, and PyTorch orders a node's making before its running. */
    uint64_t entry = atomic_load_explicit(entry_of(sequence), memory_order_relaxed);
    return sequence && entry >> 32 == tag_of(sequence) ? (uint32_t)entry : 0;
}

static uint32_t own_python_stack(struct thread *thread)
{
    return python_stack_current(thread, &thread->context.python);
}

HOT void autograd_node_made(struct thread *thread, uint64_t sequence)
{
    struct autograd_state *state = &thread->context.autograd;
    uint32_t origin = own_python_stack(thread);
    /* With create_graph, one node makes others, which go back to the same forward line. */
    if (state->running && state->running->python_stack == origin)
        origin = state->running->origin;
    state->last_made = sequence;
    /* Relaxed: see origin_of. */
    atomic_store_explicit(entry_of(sequence), tag_of(sequence) << 32 | origin,
                          memory_order_relaxed);
}

HOT void autograd_node_begin(struct thread *thread, struct running_node *node, uint64_t sequence)
{
    struct autograd_state *state = &thread->context.autograd;
    *node = (struct running_node){sequence, origin_of(sequence), own_python_stack(thread),
                                  state->running};
    state->running = node;
    state->has_finished = false;
}

HOT void autograd_node_end(struct thread *thread, const struct running_node *node, const char *name)
{
    struct autograd_state *state = &thread->context.autograd;
    state->running = node->outer;
    state->has_finished = true;
    state->finished = *node;
    text_copy(state->finished_name, sizeof state->finished_name, name);
}

HOT void autograd_capture(struct thread *thread, struct context_fields *fields)
{
    const struct autograd_state *state = &thread->context.autograd;
    if (state->has_finished && state->finished.python_stack == fields->python_stack) {
        fields->sequence = state->finished.sequence;
        fields->range =
            range_id(thread, (uint32_t)fields->range, RANGE_AFTER_BACKWARD, state->finished.origin,
                     state->finished_name, strlen(state->finished_name));
    } else {
        fields->sequence = state->running ? state->running->sequence : state->last_made;
    }
}
