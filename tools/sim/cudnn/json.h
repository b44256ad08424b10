/* Graphs and plans in the JSON of real cuDNN, schema 4. */
#pragma once

#include "descriptor.h"

/* The "operationGraph" member. */
json_t *graph_json(const struct object *graph);

/* The caller frees the text. */
char *plan_json(const struct object *graph, const struct object *config);

struct saved_plan {
    json_t *graph; /* the caller's to release */
    int64_t engine;
    size_t knob_count;
    struct knob knobs[MAX_KNOBS];
};

bool parse_plan_json(const char *text, struct saved_plan *saved);
