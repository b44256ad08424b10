/* sync-in-step: lines at which the host waits for the GPU in every step. */
#include "base/text.h"
#include "findings/detectors.h"
#include "findings/verdicts.h"

enum {
    MIN_STEPS = 3,
    MIN_PERCENT_OF_STEPS = 90,
    MAX_LINES = 8
};

static bool has_operator(const struct operator_path *path, const char *name)
{
    for (size_t i = 0; path && i < path->depth; i++)
        if (text_equal(path->names[i], name))
            return true;
    return false;
}

struct cause {
    const char *what, *advice;
};

static struct cause cause_of(struct call_place place)
{
    const struct operator_path *path = place.operator_path;
    if (has_operator(path, "aten::_local_scalar_dense"))
        return (struct cause){"reading a tensor's value (.item())",
                              "Keep the value on the GPU, and read it only every so many steps."};
    if (has_operator(path, "aten::copy_") || strstr(place.api, "Memcpy"))
        return (struct cause){"a blocking copy between host and GPU",
                              "Copy asynchronously and use pinned memory; in PyTorch, "
                              "pin_memory=True and non_blocking=True."};
    if (path && path->kind == OPERATOR_FRAMEWORK)
        return (struct cause){path->name, "The size of its result depends on the data; use an "
                                          "operation with a fixed size, such as a mask."};
    return (struct cause){place.api,
                          "Remove it, or wait on an event just before the result is needed."};
}

static bool is_every_step(const struct steps *steps, const struct step_line *line)
{
    return steps->steady_count >= MIN_STEPS &&
           line->steps * 100 >= steps->steady_count * MIN_PERCENT_OF_STEPS;
}

static struct finding describe(struct pool *pool, const struct steps *steps,
                               const struct step_line *line)
{
    struct cause cause = cause_of(line->place);
    const char *message = pool_printf(
        pool,
        "%s makes the host wait for the GPU in %s of %s steps, for %s per step (%s of its time)",
        cause.what, count_text(line->steps).text, count_text(steps->steady_count).text,
        duration_text(line->time_ns / steps->steady_count).text,
        percent_text(line->time_ns, steps->steady_ns).text);
    return (struct finding){"sync-in-step", SEVERITY_NOTE, message,
                            cause.advice,   line->time_ns, {line->place.source}};
}

static void conclude(void *self, const struct totals *totals, finding_list *findings)
{
    struct verdicts verdicts = {0};
    VEC_EACH(row, &totals->processes) {
        size_t given = 0;
        VEC_EACH(line, &row->steps->waits) {
            if (!is_every_step(row->steps, line) || given++ >= MAX_LINES)
                continue;
            struct finding finding = describe(self, row->steps, line);
            verdicts_add(&verdicts, row->process, call_place_key(line->place), &finding);
        }
    }
    verdicts_conclude(&verdicts, totals, findings);
    verdicts_finish(&verdicts);
}

struct detector step_sync_detector(struct pool *pool)
{
    return (struct detector){{pool}, conclude};
}
