/* The diff for people: what happened to the step time, then why. */
#include <math.h>

#include "link/demangle.h"
#include "output/describe.h"
#include "output/diff_report.h"
#include "output/text_findings.h"
#include "output/text_tables.h"

enum {
    TOP_CHANGES = 8,
    DETAIL_COLUMN = 11,
    KERNEL_NAME_LENGTH = 80
};

static struct pool *pool_of(const struct diff *diff)
{
    return diff->runs[AFTER].analysis->totals.pool;
}

static struct short_text time_text(double nanoseconds)
{
    return duration_text((uint64_t)llround(fabs(nanoseconds)));
}

static const char *signed_time(const struct diff *diff, double nanoseconds)
{
    return pool_printf(pool_of(diff), "%c%s", nanoseconds < 0 ? '-' : '+',
                       time_text(nanoseconds).text);
}

static const char *times_and_ratio(const struct diff *diff, double before, double after)
{
    const char *ratio = before > 0 ? pool_printf(pool_of(diff), " (%.3gx)", after / before) : "";
    return pool_printf(pool_of(diff), "%s -> %s%s", time_text(before).text, time_text(after).text,
                       ratio);
}

static const char *kernel_text(struct pool *pool, const char *name)
{
    return pool_printf(pool, "%.*s", KERNEL_NAME_LENGTH,
                       describe_kernel(pool, demangle(pool, name)));
}

text_list diff_causes(const struct diff *diff, const struct line_change *change)
{
    struct pool *pool = pool_of(diff);
    const struct line *before = change->lines[BEFORE], *after = change->lines[AFTER];
    text_list causes = {0};
    if (change->implementations[AFTER])
        VEC_PUSH(&causes,
                 pool_printf(pool, "implementation: %s -> %s", change->implementations[BEFORE],
                             change->implementations[AFTER]));
    VEC_EACH(engines, &change->engines)
        VEC_PUSH(&causes, pool_printf(pool, "cuDNN %s: %s -> %s; %s",
                                      describe_cudnn_problem(pool, engines->choices[AFTER]),
                                      describe_cudnn_engine(pool, engines->choices[BEFORE]),
                                      describe_cudnn_engine(pool, engines->choices[AFTER]),
                                      times_and_ratio(diff, engines->time_ns[BEFORE],
                                                      engines->time_ns[AFTER])));
    if (change->kernels[AFTER])
        VEC_PUSH(&causes,
                 pool_printf(pool, "kernel: %s -> %s", kernel_text(pool, change->kernels[BEFORE]),
                             kernel_text(pool, change->kernels[AFTER])));
    if (change->replay)
        VEC_PUSH(&causes, change->replay > 0 ? "graph replay gained"
                                             : "graph replay lost: it runs eagerly now");
    if (before && after && llround(before->gpu_ops) != llround(after->gpu_ops))
        VEC_PUSH(&causes, pool_printf(pool, "GPU operations: %s -> %s",
                                      count_text(llround(before->gpu_ops)).text,
                                      count_text(llround(after->gpu_ops)).text));
    if (change->idle_change_ns != 0)
        VEC_PUSH(&causes, pool_printf(pool, "the GPU waits %s %s for the host to reach it",
                                      time_text(change->idle_change_ns).text,
                                      change->idle_change_ns > 0 ? "longer" : "less"));
    return causes;
}

static void write_verdict(struct terminal *terminal, const struct diff *diff)
{
    const struct run_measure *before = &diff->runs[BEFORE], *after = &diff->runs[AFTER];
    const char *subject = diff->per_step ? "Step time" : "GPU time";
    bool slower = after->time_ns > before->time_ns;
    if (diff->time_changed)
        terminal_printf(terminal, slower ? RED : BOLD, "%s %s from %s to %s (%+.0f%%)", subject,
                        slower ? "rose" : "fell", time_text(before->time_ns).text,
                        time_text(after->time_ns).text, diff_percent(diff));
    else
        terminal_printf(terminal, BOLD, "%s has not changed beyond noise (%s, then %s)", subject,
                        time_text(before->time_ns).text, time_text(after->time_ns).text);

    struct bytes text = {0};
    for (enum step_part part = 0; diff->time_changed && part < PART_COUNT; part++) {
        double change = after->parts[part] - before->parts[part];
        if (fabs(change) * 20 >= fabs(after->time_ns - before->time_ns))
            bytes_printf(&text, "%s %s %s", text.size ? "," : ":", step_part_name(part),
                         signed_time(diff, change));
    }
    bytes_printf(&text, ".");
    if (!diff->per_step)
        bytes_printf(&text, " Steps were not found in both runs, so they are compared whole.");
    if (!before->lines.count || !after->lines.count)
        bytes_printf(&text, " The %s run has no GPU times to compare.",
                     before->lines.count ? "second" : "first");
    terminal_line_wrapped(terminal, 0, (const char *)text.data);
    bytes_finish(&text);
}

static void write_change(struct terminal *terminal, const struct diff *diff,
                         const struct line_change *change)
{
    const struct line *before = change->lines[BEFORE], *after = change->lines[AFTER],
                      *line = after ? after : before;
    const struct totals *totals = &diff->runs[after ? AFTER : BEFORE].analysis->totals;
    struct bytes text = {0};
    if (line->source)
        bytes_printf(&text, "%s ", text_source(totals, line->source));
    if (before && after && before->source && after->source &&
        before->source->line != after->source->line)
        bytes_printf(&text, "(was line %llu) ", (unsigned long long)before->source->line);
    bytes_printf(&text, "%s: %s", kernel_text(pool_of(diff), line->operation),
                 !before  ? "new"
                 : !after ? "gone"
                          : times_and_ratio(diff, before->time_ns, after->time_ns));
    terminal_printf(terminal, PLAIN, "%*s  ", DETAIL_COLUMN - 2,
                    signed_time(diff, change->gpu_change_ns + change->idle_change_ns));
    terminal_line_wrapped(terminal, DETAIL_COLUMN, (const char *)text.data);
    bytes_finish(&text);

    text_list causes = diff_causes(diff, change);
    VEC_EACH(cause, &causes) {
        terminal_printf(terminal, PLAIN, "%*s", DETAIL_COLUMN + 2, "");
        terminal_line_wrapped(terminal, DETAIL_COLUMN + 4, *cause);
    }
    VEC_FINISH(&causes);
}

static void write_heading(struct terminal *terminal, const char *heading)
{
    terminal_end_line(terminal);
    terminal_put(terminal, BOLD, heading);
    terminal_end_line(terminal);
}

static void write_changes(struct terminal *terminal, const struct diff *diff)
{
    size_t count = diff->changes.count,
           shown = terminal->style.all_rows || count <= TOP_CHANGES ? count : TOP_CHANGES;
    if (count)
        write_heading(terminal, diff->per_step ? "Changes per step, largest first"
                                               : "Changes, largest first");
    for (size_t i = 0; i < shown; i++)
        write_change(terminal, diff, &diff->changes.items[i]);
    if (shown < count) {
        terminal_printf(terminal, DIM, "%zu more; --all shows them.", count - shown);
        terminal_end_line(terminal);
    }
}

void diff_write_text(const struct diff *diff, FILE *out, struct text_style style)
{
    struct terminal *terminal = &(struct terminal){out, style};
    write_verdict(terminal, diff);
    write_changes(terminal, diff);

    if (diff->settings.count)
        write_heading(terminal, "Different set-up");
    VEC_EACH(setting, &diff->settings) {
        terminal_printf(terminal, PLAIN, "  %s %s: ", setting->kind, setting->name);
        terminal_line_wrapped(terminal, 4,
                              pool_printf(pool_of(diff), "%s -> %s",
                                          setting->values[BEFORE] ?: "(none)",
                                          setting->values[AFTER] ?: "(none)"));
    }
    if (diff->new_findings.count)
        write_heading(terminal, "New findings");
    VEC_EACH(finding, &diff->new_findings)
        text_finding_write(terminal, &diff->runs[AFTER].analysis->totals, *finding);
}
