#include "output/text_findings.h"

#include <inttypes.h>

#include "base/text.h"
#include "link/demangle.h"
#include "link/ownership.h"
#include "output/text_tables.h"

enum {
    TOP_FINDINGS = 10,
    TOP_FRAMES = 6,
    INDENT = 4
};

static void write_labelled(struct terminal *terminal, const char *label, const char *text)
{
    terminal_printf(terminal, DIM, "%*s%s", INDENT, "", label);
    terminal_line_wrapped(terminal, terminal->column, text);
}

static bool is_in_evidence(const struct finding *finding, const struct source *source)
{
    for (size_t i = 0; i < finding->evidence_count; i++)
        if (finding->evidence[i].source == source)
            return true;
    return false;
}

static void write_places(struct terminal *terminal, const struct totals *totals,
                         const struct finding *finding)
{
    for (size_t i = 0; i < FINDING_MAX_SOURCES; i++) {
        const struct source *source = finding->sources[i];
        if (source && (i == 0 || !is_in_evidence(finding, source))) {
            terminal_printf(terminal, PLAIN, "%*sat %s", INDENT, "", text_source(totals, source));
            terminal_end_line(terminal);
        }
    }
    for (size_t i = 0; i < finding->evidence_count; i++) {
        const struct evidence *evidence = &finding->evidence[i];
        bool has_own_place = evidence->source && finding->sources[1];
        write_labelled(terminal, "- ",
                       has_own_place ? pool_printf(totals->pool, "%s, at %s", evidence->text,
                                                   text_source(totals, evidence->source))
                                     : evidence->text);
    }
}

static const char *python_frame_text(const struct totals *totals, const struct python_frame *frame)
{
    struct source place = {0, frame->file, frame->line};
    return pool_printf(totals->pool, "%s in %s", text_source(totals, &place), frame->function);
}

static const char *native_frame_text(struct pool *pool, const struct native_frame *frame)
{
    const char *module = path_base(frame->module);
    return *frame->symbol
               ? pool_printf(pool, "%s (%s)", demangle_function_name(pool, frame->symbol), module)
               : pool_printf(pool, "%s+0x%" PRIx64, module, frame->address);
}

/* Python's frames if there are any. Without --all, only the frames that may be the user's. */
static text_list stack_texts(const struct totals *totals, const struct context *context, bool all)
{
    text_list texts = {0};
    for (size_t i = 0; context->python && i < context->python->count; i++)
        if (all || python_owner(context->python->frames[i]->file) == OWNER_USER)
            VEC_PUSH(&texts, python_frame_text(totals, context->python->frames[i]));
    for (size_t i = 0; !context->python && context->native && i < context->native->count; i++) {
        const struct native_frame *frame = context->native->frames[i];
        if (all || (module_may_be_users(frame->module) && !text_equal(frame->symbol, "_start")))
            VEC_PUSH(&texts, native_frame_text(totals->pool, frame));
    }
    return texts;
}

static void write_stack(struct terminal *terminal, const struct totals *totals,
                        const struct finding *finding)
{
    bool all = terminal->style.all_rows;
    text_list texts = stack_texts(totals, &finding->stack, all);
    bool says_nothing_new = texts.count == 1 && finding->sources[0];
    for (size_t i = 0; !says_nothing_new && i < texts.count && (all || i < TOP_FRAMES); i++) {
        terminal_printf(terminal, DIM, "%*s%-7s", INDENT, "", i ? "" : "Stack:");
        terminal_line_cut_at_start(terminal, texts.items[i]);
    }
    VEC_FINISH(&texts);
}

void text_finding_write(struct terminal *terminal, const struct totals *totals,
                        const struct finding *finding)
{
    static const enum emphasis colours[] = {RED, YELLOW, BOLD};
    terminal_printf(terminal, colours[finding->severity], "%s [%s] ",
                    severity_name(finding->severity), finding->id);
    terminal_line_wrapped(terminal, INDENT, finding->message);
    write_places(terminal, totals, finding);
    write_stack(terminal, totals, finding);
    if (finding->advice)
        write_labelled(terminal, "", finding->advice);
}

void text_findings_write(struct terminal *terminal, const struct analysis *analysis)
{
    size_t count = analysis->findings.count;
    size_t shown = terminal->style.all_rows || count <= TOP_FINDINGS ? count : TOP_FINDINGS;
    for (size_t i = 0; i < shown; i++) {
        const struct finding *finding = &analysis->findings.items[i];
        text_finding_write(terminal, &analysis->totals, finding);
        if (finding->evidence_count && i + 1 < count)
            terminal_end_line(terminal);
    }
    if (shown < count)
        terminal_printf(terminal, DIM, "%zu more findings; --all shows them.", count - shown);
    else if (!count)
        terminal_put(terminal, PLAIN, "No findings.");
    if (terminal->column)
        terminal_end_line(terminal);
    terminal_end_line(terminal);
}
