/* `cutrail diff`, for people and for programs. */
#pragma once

#include "findings/diff/diff.h"
#include "output/report.h"

void diff_write_text(const struct diff *diff, FILE *out, struct text_style style);
void diff_write_json(const struct diff *diff, FILE *out);

/* Why a line's time changed, one phrase for each cause. The caller finishes the list. */
text_list diff_causes(const struct diff *diff, const struct line_change *change);
