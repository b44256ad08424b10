/* The text report's tables of GPU time. */
#pragma once

#include "output/terminal.h"

void text_tables_write(struct terminal *terminal, const struct totals *totals);

/* A source as the report shows it: relative to the job's working directory. */
const char *text_source(const struct totals *totals, const struct source *source);
