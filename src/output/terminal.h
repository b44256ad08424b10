/* Text for a terminal. Names from a trace pass through here, and none can carry an escape code. */
#pragma once

#include "base/bytes.h"
#include "output/report.h"

enum emphasis {
    PLAIN,
    BOLD,
    DIM,
    RED,
    YELLOW
};

struct terminal {
    FILE *out;
    struct text_style style;
    unsigned column;
};

void terminal_put(struct terminal *terminal, enum emphasis emphasis, const char *text);
void terminal_printf(struct terminal *terminal, enum emphasis emphasis, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void terminal_end_line(struct terminal *terminal);

/* Finishes the line with `text`, and with "..." in place of what does not fit. */
void terminal_line_cut_at_end(struct terminal *terminal, const char *text);
void terminal_line_cut_at_start(struct terminal *terminal, const char *text);
/* Finishes the line with `text`, broken between words onto lines with this indent. */
void terminal_line_wrapped(struct terminal *terminal, unsigned indent, const char *text);

enum {
    FIELD_LABEL_WIDTH = 11
};

/* A labelled, wrapped line, unless `text` is empty. It empties `text`. */
void terminal_field(struct terminal *terminal, const char *label, struct bytes *text);
