/* launched-before-window: GPU work in a profiler's trace whose launches came before its window. */
#include "base/bytes.h"
#include "base/memory.h"
#include "findings/detectors.h"

enum {
    MAX_NAMED = 8
};

struct before_window {
    struct pool *pool;
    const struct process *process;
    struct work work;
    uint64_t inferred;
    uint64_t in_process;
    size_t processes, affected;
    struct bytes names; /* of the affected processes */
};

static void on_begin_process(void *self, const struct process *process)
{
    struct before_window *state = self;
    state->process = process;
    state->in_process = 0;
}

static void on_gpu_op(void *self, const struct linked_op *linked)
{
    struct before_window *state = self;
    if (linked->reason != UNLINKED_BEFORE_WINDOW || !state->process->imported)
        return;
    state->in_process++;
    state->work.gpu_ops++;
    state->work.time_ns += linked->op->duration;
    state->inferred += linked->status == LINK_INFERRED;
}

static void on_end_process(void *self, const struct process *process)
{
    struct before_window *state = self;
    state->processes++;
    if (state->in_process && ++state->affected <= MAX_NAMED)
        bytes_printf(&state->names, "%s%s on %s", state->names.size ? ", " : "",
                     count_text(state->in_process).text, process_label(process).text);
}

static const char *describe_ranks(const struct before_window *state)
{
    if (state->processes == 1)
        return "";
    const char *more = state->affected > MAX_NAMED ? ", and more on others" : "";
    return pool_printf(state->pool, " in %zu of %zu processes (%s%s)", state->affected,
                       state->processes, (const char *)state->names.data, more);
}

static void conclude(void *self, const struct totals *totals, finding_list *findings)
{
    (void)totals;
    const struct before_window *state = self;
    uint64_t count = state->work.gpu_ops;
    if (!count)
        return;
    const char *message = pool_printf(
        state->pool,
        "%s GPU operation%s (%s)%s had been launched before the profiler's window opened and ran "
        "after it did, so the trace has the work but not the launch; this hits only a rank whose "
        "GPU is still behind its CPU at that moment. Operators were inferred for %s, from the same "
        "position in a recorded step",
        count_text(count).text, count == 1 ? "" : "s", duration_text(state->work.time_ns).text,
        describe_ranks(state),
        state->inferred == count ? "all of them"
        : state->inferred        ? count_text(state->inferred).text
                                 : "none");
    VEC_PUSH(findings,
             (struct finding){"launched-before-window", SEVERITY_NOTE, message,
                              "The file is sound; this is what Chakra reports as \"No CUDA runtime "
                              "operator found for correlation ID\". To avoid it, call "
                              "torch.cuda.synchronize() just before the first profiled step."});
}

static void destroy(void *self)
{
    bytes_finish(&((struct before_window *)self)->names);
    free(self);
}

struct detector before_window_detector(struct pool *pool)
{
    struct before_window *state = memory_zeroed(sizeof *state);
    state->pool = pool;
    return (struct detector){{state, .begin_process = on_begin_process, .launchless_op = on_gpu_op,
                              .end_process = on_end_process},
                             conclude,
                             destroy};
}
