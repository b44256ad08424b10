/* The report, for people and for programs. */
#pragma once

#include <stdio.h>

#include "findings/analysis.h"

struct text_style {
    unsigned width;
    bool colour;
    bool all_rows;
};

void report_write_text(const struct analysis *analysis, FILE *out, struct text_style style);
/* The few lines that follow a job. */
void report_write_summary(const struct analysis *analysis, FILE *out);
void report_write_json(const struct analysis *analysis, FILE *out);
