/* Writes and reads a plan's JSON: its graph, its device, its engine and any compiled kernel. */
#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "library.h"
#include "names.h"
#include "sim_fail.h"
#include "sim_switches.h"

enum {
    SCHEMA_VERSION = 4,
    SM_VERSION = 900,
    /* About what real cuDNN writes for an attention kernel. */
    CUBIN_DIGITS = 64 << 10,
    TRUNCATED_LENGTH = 200,
};

static json_t *payload_json(const struct engine *engine, const struct problem *problem)
{
    struct sim_work work = engine_work(engine, problem);
    json_t *kernels = json_array();
    for (size_t i = 0; i < work.kernel_count; i++)
        if (work.kernels[i].clustered)
            json_array_append_new(kernels,
                                  json_pack("{ss so}", "kernelName", work.kernels[i].name, "cubin",
                                            json_sprintf("%0*d", CUBIN_DIGITS, 0)));
    return json_pack("{so}", "kernels", kernels);
}

static json_t *engine_json(const struct object *config, const struct problem *problem)
{
    json_t *knobs = json_object();
    const struct object *choice;
    for (int64_t i = 0; (choice = object_at(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, i)); i++)
        json_object_set_new(
            knobs, name_of(KNOB_TYPES, integer_at(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 0, -1)),
            json_integer(integer_at(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, 0, -1)));
    json_t *json = json_pack("{si si so}", "engineId", config->engine->index, "smVersion",
                             SM_VERSION, "knobChoices", knobs);
    if (config->engine->technique == COMPILED)
        json_object_set_new(json, "payload", payload_json(config->engine, problem));
    return json;
}

char *plan_json(const struct object *graph, const struct object *config)
{
    json_t *device = json_pack("{si si ss}", "warpSize", 32, "deviceVer", SM_VERSION, "deviceName",
                               "Simulated GPU");
    json_t *json = json_pack("{si si sO so so}", "cudnnVersion", library_version(), "schemaVersion",
                             SCHEMA_VERSION, "operationGraph", graph->json, "GPUProfile", device,
                             "engine", engine_json(config, &graph->problem));
    char *text = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    if (!text)
        sim_fail("out of memory");
    if (sim_switch_is(SIMGPU_CUDNN_PLAN_JSON, "truncated"))
        text[strnlen(text, TRUNCATED_LENGTH)] = '\0';
    return text;
}

bool parse_plan_json(const char *text, struct saved_plan *saved)
{
    json_t *json = json_loads(text, 0, NULL), *graph, *knobs, *value;
    json_int_t engine;
    bool valid = json_unpack(json, "{so s{sI so}}", "operationGraph", &graph, "engine", "engineId",
                             &engine, "knobChoices", &knobs) == 0;
    if (valid) {
        *saved = (struct saved_plan){json_incref(graph), engine};
        const char *name;
        json_object_foreach(knobs, name, value) {
            int type = value_of(KNOB_TYPES, name);
            if (type >= 0 && saved->knob_count < MAX_KNOBS)
                saved->knobs[saved->knob_count++] = (struct knob){type, json_integer_value(value)};
        }
    }
    json_decref(json);
    return valid;
}
