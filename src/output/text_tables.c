#include "output/text_tables.h"

#include "base/bytes.h"
#include "output/describe.h"

enum {
    TOP_ROWS = 8,
    TOP_DETAILED_ROWS = 4,
    NAME_COLUMN = 32
};

const char *text_source(const struct totals *totals, const struct source *source)
{
    return describe_source(totals->pool, source,
                           totals->processes.items[0].process->working_directory);
}

/* Returns how many rows to show. */
static size_t begin_table(struct terminal *terminal, const char *subject, size_t rows, size_t top)
{
    if (!rows)
        return 0;
    terminal_end_line(terminal);
    terminal_printf(terminal, BOLD, "%10s %7s %11s  %s", "GPU time", "share", "operations",
                    subject);
    size_t shown = terminal->style.all_rows || rows <= top ? rows : top;
    if (shown < rows)
        terminal_printf(terminal, DIM, " (%zu of %s)", shown, count_text(rows).text);
    terminal_end_line(terminal);
    return shown;
}

static void begin_row(struct terminal *terminal, const struct totals *totals, struct work work)
{
    terminal_printf(terminal, PLAIN, "%10s %7s %11s  ", duration_text(work.time_ns).text,
                    percent_text(work.time_ns, totals->work.time_ns).text,
                    count_text(work.gpu_ops).text);
}

static void detail_line(struct terminal *terminal, struct bytes *text)
{
    bytes_append_string(text, "");
    terminal_printf(terminal, PLAIN, "%*s", NAME_COLUMN + 2, "");
    terminal_line_wrapped(terminal, NAME_COLUMN + 2, (const char *)text->data);
    bytes_finish(text);
}

/* The ends of a long path say the most: what the user called, and what did the work. */
static const char *operator_text(const struct terminal *terminal, struct pool *pool,
                                 const struct operator_path *path)
{
    if (path->depth <= 2 || terminal->style.all_rows)
        return describe_operator(pool, path);
    return pool_printf(pool, "%s > ... > %s", path->names[0], path->name);
}

static void write_simple_tables(struct terminal *terminal, const struct totals *totals)
{
    size_t shown = begin_table(terminal, "source line", totals->sources.count, TOP_ROWS);
    for (size_t i = 0; i < shown; i++) {
        begin_row(terminal, totals, totals->sources.items[i].work);
        terminal_line_cut_at_start(terminal, text_source(totals, totals->sources.items[i].source));
    }
    shown = begin_table(terminal, "operator", totals->operators.count, TOP_ROWS);
    for (size_t i = 0; i < shown; i++) {
        begin_row(terminal, totals, totals->operators.items[i].work);
        terminal_line_cut_at_start(
            terminal, operator_text(terminal, totals->pool, totals->operators.items[i].path));
    }
    shown = begin_table(terminal, "kernel, copy or fill", totals->kernels.count, TOP_ROWS);
    for (size_t i = 0; i < shown; i++) {
        begin_row(terminal, totals, totals->kernels.items[i].work);
        terminal_line_cut_at_end(terminal,
                                 describe_kernel(totals->pool, totals->kernels.items[i].name));
    }
}

static void append_count(struct bytes *text, uint64_t count, const char *noun, const char *plural)
{
    bytes_printf(text, "%s%s %s%s", text->size ? ", " : "", count_text(count).text, noun,
                 count == 1 ? "" : plural);
}

static void write_graph(struct terminal *terminal, const struct totals *totals,
                        const struct graph_total *row)
{
    const struct attribution *origin = &row->site->attribution;
    const char *place = origin->source          ? text_source(totals, origin->source)
                        : origin->operator_path ? origin->operator_path->name
                                                : "an unknown place";
    const char *verb = row->captures ? "captured" : row->instantiations ? "built" : "launched";
    begin_row(terminal, totals, row->work);
    terminal_printf(terminal, PLAIN, "%s at ", verb);
    terminal_line_cut_at_start(terminal, place);

    struct bytes text = {0};
    append_count(&text, row->replays, "replay", "s");
    if (row->captures) {
        append_count(&text, row->captures, "capture", "s");
        bytes_printf(&text, " of %s launch%s in %s mode", count_text(row->captured_launches).text,
                     row->captured_launches == 1 ? "" : "es", capture_mode_name(row->mode));
    }
    if (row->streams > 1)
        bytes_printf(&text, " on %zu streams", row->streams);
    if (row->invalidated)
        append_count(&text, row->invalidated, "invalidated", "");
    if (row->unfinished)
        append_count(&text, row->unfinished, "never ended", "");
    if (row->updates)
        append_count(&text, row->updates, "update", "s");
    detail_line(terminal, &text);
}

static void write_plan(struct terminal *terminal, const struct totals *totals,
                       const struct cudnn_total *row)
{
    const struct plan *plan = row->choice->plan;
    begin_row(terminal, totals, row->work);
    terminal_line_cut_at_end(terminal, describe_cudnn_problem(totals->pool, row->choice));

    struct bytes text = {0};
    bytes_printf(&text, "%s", describe_cudnn_engine(totals->pool, row->choice));
    text_list notes =
        describe_notes(totals->pool, plan->numerical_notes, cudnn_numerical_note_name);
    VEC_EACH(note, &notes)
        bytes_printf(&text, ", %s", *note);
    VEC_FINISH(&notes);
    if (plan->workspace_bytes > 0)
        bytes_printf(&text, ", workspace %s", bytes_text(plan->workspace_bytes).text);
    append_count(&text, row->calls, "call", "s");
    detail_line(terminal, &text);
}

void text_tables_write(struct terminal *terminal, const struct totals *totals)
{
    write_simple_tables(terminal, totals);
    size_t shown = begin_table(terminal, "CUDA graph", totals->graphs.count, TOP_DETAILED_ROWS);
    for (size_t i = 0; i < shown; i++)
        write_graph(terminal, totals, &totals->graphs.items[i]);
    shown = begin_table(terminal, "cuDNN plan", totals->cudnn.count, TOP_DETAILED_ROWS);
    for (size_t i = 0; i < shown; i++)
        write_plan(terminal, totals, &totals->cudnn.items[i]);
}
