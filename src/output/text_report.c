/* `cutrail report` for people: what is wrong first, then the run, then where the time went. */
#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"
#include "output/steps_report.h"
#include "output/text_findings.h"
#include "output/text_last_moments.h"
#include "output/text_ranks.h"
#include "output/text_tables.h"

enum {

    TOP_RUNS = 3
};

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void write_run(struct terminal *terminal, const struct trace *trace,
                      const struct process *process)
{
    struct bytes text = {0};
    VEC_EACH(word, &process->command)
        bytes_printf(&text, "%s%s", text.size ? " " : "", text.size ? *word : path_base(*word));
    if (text.size) {
        terminal_printf(terminal, BOLD, "%-*s", FIELD_LABEL_WIDTH, "Job");
        terminal_line_cut_at_end(terminal, (const char *)text.data);
    }
    bytes_clear(&text);

    const struct run *run = &trace->run;
    bytes_printf(&text, "%s, for %s",
                 run->start_time < EARLIEST_UNIX_TIME ? "at an unknown time"
                                                      : date_text(run->start_time).text,
                 duration_text(run->end_time - run->start_time).text);
    if (run->process_count > 1)
        bytes_printf(&text, ", %zu processes", run->process_count);
    else
        bytes_printf(&text, ", %s%s%s", process_label(process).text, *process->host ? " on " : "",
                     process->host);
    terminal_field(terminal, "Run", &text);

    if (process->view.end && process->view.start >= run->start_time) {
        uint64_t end = process->view.end < run->end_time ? process->view.end : run->end_time;
        bytes_printf(&text, "%s from %s into the run; findings are about all of it",
                     duration_text(end > process->view.start ? end - process->view.start : 0).text,
                     duration_text(process->view.start - run->start_time).text);
        terminal_field(terminal, "Shown", &text);
    }

    size_t others = trace->other_runs.count;
    size_t first = terminal->style.all_rows || others <= TOP_RUNS ? 0 : others - TOP_RUNS;
    for (size_t i = first; i < others; i++) {
        run = &trace->other_runs.items[i];
        bytes_printf(&text, "%s--run %zu (%s)", i > first ? ", " : "", run->number,
                     date_text(run->start_time).text);
    }
    if (first)
        bytes_printf(&text, ", and %zu older", first);
    terminal_field(terminal, "Other runs", &text);
}

static void write_machine(struct terminal *terminal, const struct process *process)
{
    static const char *const headline[] = {"cudart", "cudnn", "cublas", "nccl", "cupti"};
    struct bytes text = {0};
    for (size_t first = 0, end = 0; first < process->devices.count; first = end) {
        const char *name = process->devices.items[first].name;
        while (end < process->devices.count && process->devices.items[end].name == name)
            end++;
        bytes_printf(&text, "%s%zu x %s", first ? ", " : "", end - first, name);
    }
    if (*process->driver_cuda_version)
        bytes_printf(&text, "%sdriver for CUDA %s", text.size ? ", " : "",
                     process->driver_cuda_version);
    terminal_field(terminal, "Devices", &text);

    for (size_t i = 0; i < COUNT_OF(headline); i++)
        VEC_EACH(library, &process->libraries)
            if (text_equal(library->name, headline[i]))
                bytes_printf(&text, "%s%s %s", text.size ? ", " : "", library->name,
                             library->version);
    terminal_field(terminal, "Libraries", &text);
}

static void append_accounting(struct bytes *text, const struct totals *totals)
{
    uint64_t total = totals->work.gpu_ops;
    bytes_printf(text, "%s GPU operation%s", count_text(total).text, plural(total));
    if (!total)
        return;
    bytes_printf(text, " in %s, ", duration_text(totals->work.time_ns).text);
    if (totals->linked == total)
        bytes_printf(text, "all linked");
    else
        bytes_printf(text, "%s linked, %s inferred, %s unlinked", count_text(totals->linked).text,
                     count_text(totals->inferred).text, count_text(totals->unlinked).text);
    if (totals->without_operator)
        bytes_printf(text, ", %s without an operator", count_text(totals->without_operator).text);
}

static void write_accounting(struct terminal *terminal, const struct totals *totals)
{
    struct bytes text = {0};
    append_accounting(&text, totals);
    terminal_field(terminal, "GPU", &text);

    uint64_t calls = 0, launches = 0;
    VEC_EACH(row, &totals->processes) {
        calls += row->calls;
        launches += row->launch_calls;
    }
    bytes_printf(&text, "%s call%s, of which %s launched work", count_text(calls).text,
                 plural(calls), count_text(launches).text);
    if (totals->unconfirmed)
        bytes_printf(&text, " and %s of those have no GPU record",
                     count_text(totals->unconfirmed).text);
    bytes_printf(&text, "; %s record%s lost",
                 totals->lost_records ? count_text(totals->lost_records).text : "no",
                 plural(totals->lost_records));
    terminal_field(terminal, "Host", &text);
}

static void write_communication(struct terminal *terminal, const struct job *job)
{
    struct bytes text = {0};
    if (job->meetings.count)
        bytes_printf(&text, "%s", text_ranks_summary(job));
    terminal_field(terminal, "NCCL", &text);
}

void report_write_text(const struct analysis *analysis, FILE *out, struct text_style style)
{
    struct terminal *terminal = &(struct terminal){out, style};
    const struct totals *totals = &analysis->totals;
    const struct process_total *busiest = totals_busiest_process(totals);
    text_findings_write(terminal, analysis);
    write_run(terminal, analysis->trace, busiest->process);
    write_machine(terminal, busiest->process);
    write_accounting(terminal, totals);
    write_communication(terminal, &analysis->job);
    text_last_moments_write(terminal, analysis);
    steps_write_text(terminal, totals, busiest->steps);
    text_tables_write(terminal, totals);
    text_ranks_write(terminal, analysis);
}

void report_write_summary(const struct analysis *analysis, FILE *out)
{
    struct terminal *terminal = &(struct terminal){out};
    struct bytes text = {0};
    append_accounting(&text, &analysis->totals);
    size_t count = analysis->findings.count;
    if (count)
        bytes_printf(&text, "; %zu finding%s, first %s", count, plural(count),
                     analysis->findings.items[0].id);
    terminal_printf(terminal, PLAIN, "cutrail: %s", (const char *)text.data);
    terminal_end_line(terminal);
    bytes_finish(&text);
}
