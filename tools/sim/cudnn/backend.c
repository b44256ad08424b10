/* The road from an operation graph through heuristics, engines and configurations to a plan. */
#include "backend.h"

#include <stdlib.h>
#include <string.h>

#include "json.h"
#include "library.h"
#include "sim_switches.h"

enum {
    MAX_PROPOSALS = 8,
    MAX_KNOB_VALUE = 63,
    COMPILED_SHARED_MEMORY_BYTES = 73728
};

static cudnnStatus_t incomplete(void)
{
    return refuse(CUDNN_STATUS_BAD_PARAM, "a required attribute is missing or invalid");
}

/* Hands the caller's references over to the object. */
static void put_owned(struct object *object, cudnnBackendAttributeName_t name, size_t count,
                      struct object **parts)
{
    put(object, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, (int64_t)count, parts);
    for (size_t i = 0; i < count; i++) {
        parts[i]->finalized = true;
        object_release(parts[i]);
    }
}

static cudnnStatus_t finalize_tensor(const struct object *tensor)
{
    int64_t rank = count_of(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS);
    if (rank < 1 || rank > CUDNN_DIM_MAX || count_of(tensor, CUDNN_ATTR_TENSOR_STRIDES) != rank ||
        !count_of(tensor, CUDNN_ATTR_TENSOR_UNIQUE_ID))
        return incomplete();
    for (int64_t i = 0; i < rank; i++)
        if (integer_at(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, i, 0) < 1)
            return incomplete();
    return CUDNN_STATUS_SUCCESS;
}

/* Takes over the reference to `json`. */
static void describe_graph(struct object *graph, json_t *json)
{
    graph->json = json;
    graph->problem = graph_problem(json);
    put_integer(graph, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT,
                engine_index_limit(graph->problem.operation));
}

static cudnnStatus_t finalize_graph(struct object *graph)
{
    if (!object_at(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, 0))
        return incomplete();
    describe_graph(graph, graph_json(graph));
    return CUDNN_STATUS_SUCCESS;
}

static void put_notes(struct object *object, enum technique technique)
{
    static const struct {
        int64_t count;
        cudnnBackendNumericalNote_t notes[2];
    } numerical[] = {
        [CLUSTERED] = {1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
        [TILED] = {1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
        [SPLIT_K] = {1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
        [COMPILED] = {1, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
        [PRECOMPUTED] = {0},
        [ATOMIC] = {2,
                    {CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                     CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}},
        [PLAIN] = {1, {CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}},
    };
    static const cudnnBackendBehaviorNote_t compiled[] = {
        CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION,
        CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API};
    put(object, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
        numerical[technique].count, numerical[technique].notes);
    put(object, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
        technique == COMPILED ? COUNT_OF(compiled) : 0, compiled);
}

static void put_knob_ranges(struct object *object, const struct engine *engine)
{
    struct object *ranges[MAX_KNOBS];
    for (size_t i = 0; i < engine->knob_count; i++) {
        ranges[i] = object_create(CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR);
        put(ranges[i], CUDNN_ATTR_KNOB_INFO_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &engine->knobs[i].type);
        put_integer(ranges[i], CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE, 0);
        put_integer(ranges[i], CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE, MAX_KNOB_VALUE);
        put_integer(ranges[i], CUDNN_ATTR_KNOB_INFO_STRIDE, 1);
    }
    put_owned(object, CUDNN_ATTR_ENGINE_KNOB_INFO, engine->knob_count, ranges);
}

static cudnnStatus_t finalize_engine(struct object *object)
{
    const struct object *graph = object_at(object, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 0);
    int64_t index = integer_at(object, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 0, -1);
    if (!graph || index < 0 || index >= engine_index_limit(graph->problem.operation))
        return incomplete();
    const struct engine *engine = next_engine(&graph->problem, NULL);
    while (engine && engine->index != index)
        engine = next_engine(&graph->problem, engine);
    if (!engine)
        return refuse(CUDNN_STATUS_NOT_SUPPORTED, "the engine cannot run this graph");
    object->engine = engine;
    put_notes(object, engine->technique);
    put_knob_ranges(object, engine);
    return CUDNN_STATUS_SUCCESS;
}

static bool has_knobs_of(const struct object *config, const struct engine *engine)
{
    size_t matches = 0;
    const struct object *choice;
    for (int64_t i = 0; (choice = object_at(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, i)); i++)
        for (size_t k = 0; k < engine->knob_count; k++)
            matches += integer_at(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, 0, -1) ==
                           engine->knobs[k].type &&
                       integer_at(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, 0, -1) ==
                           engine->knobs[k].value;
    return matches == engine->knob_count;
}

static const struct object *graph_of_config(const struct object *config)
{
    return object_at(object_at(config, CUDNN_ATTR_ENGINECFG_ENGINE, 0),
                     CUDNN_ATTR_ENGINE_OPERATION_GRAPH, 0);
}

/* Knobs that the heuristics would not have chosen run like the engine's first configuration. */
static cudnnStatus_t finalize_config(struct object *config)
{
    const struct object *graph = graph_of_config(config);
    if (!graph)
        return incomplete();
    config->engine = object_at(config, CUDNN_ATTR_ENGINECFG_ENGINE, 0)->engine;
    for (const struct engine *other = config->engine; other;
         other = next_engine(&graph->problem, other))
        if (other->index == config->engine->index && has_knobs_of(config, other))
            config->engine = other;
    if (!count_of(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES))
        put_owned(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, 0, NULL);
    put_integer(config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE,
                (int64_t)engine_workspace(config->engine, &graph->problem));
    put(config, CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED, CUDNN_TYPE_INT32, 1,
        &(int32_t){COMPILED_SHARED_MEMORY_BYTES});
    return CUDNN_STATUS_SUCCESS;
}

/* Returns a finalised configuration, or NULL if the engine cannot run the graph. */
static struct object *config_create(struct object *graph, int64_t index, size_t knob_count,
                                    const struct knob *knobs)
{
    struct object *engine = object_create(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    put_object(engine, CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph);
    put_integer(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, index);
    if (finalize_engine(engine) != CUDNN_STATUS_SUCCESS) {
        object_release(engine);
        return NULL;
    }
    struct object *choices[MAX_KNOBS];
    for (size_t i = 0; i < knob_count; i++) {
        choices[i] = object_create(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
        put(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &knobs[i].type);
        put_integer(choices[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, knobs[i].value);
    }
    struct object *config = object_create(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    put_owned(config, CUDNN_ATTR_ENGINECFG_ENGINE, 1, &engine);
    put_owned(config, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, knob_count, choices);
    config->finalized = finalize_config(config) == CUDNN_STATUS_SUCCESS;
    return config;
}

/* The fallback list holds only the engines that take any type. */
static cudnnStatus_t finalize_heuristics(struct object *heuristics)
{
    struct object *graph = object_at(heuristics, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, 0);
    if (!graph)
        return incomplete();
    bool fallback =
        integer_at(heuristics, CUDNN_ATTR_ENGINEHEUR_MODE, 0, -1) == CUDNN_HEUR_MODE_FALLBACK;
    struct object *configs[MAX_PROPOSALS];
    size_t count = 0;
    for (const struct engine *engine = NULL;
         count < MAX_PROPOSALS && (engine = next_engine(&graph->problem, engine));)
        if (!fallback || engine->width == 0)
            configs[count++] =
                config_create(graph, engine->index, engine->knob_count, engine->knobs);
    put_owned(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, count, configs);
    return CUDNN_STATUS_SUCCESS;
}

/* Gives a plan the configuration that its JSON describes, if it describes one. */
static void restore_config(struct object *plan, const char *text)
{
    struct saved_plan saved;
    if (!parse_plan_json(text, &saved))
        return;
    struct object *graph = object_create(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    describe_graph(graph, saved.graph);
    graph->finalized = true;
    struct object *config = config_create(graph, saved.engine, saved.knob_count, saved.knobs);
    if (config)
        put_owned(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 1, &config);
    object_release(graph);
}

static cudnnStatus_t finalize_plan(struct object *plan)
{
    const cudnnBackendAttributeName_t json_name = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
    if (text_of(plan, json_name))
        restore_config(plan, text_of(plan, json_name));
    const struct object *config = object_at(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 0);
    const struct object *graph = graph_of_config(config);
    if (!graph)
        return refuse(CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED, "the plan has no configuration");

    plan->engine = config->engine;
    plan->problem = graph->problem;
    put_integer(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                (int64_t)engine_workspace(plan->engine, &plan->problem));
    char *text = plan_json(graph, config);
    put(plan, json_name, CUDNN_TYPE_CHAR, (int64_t)strlen(text), text);
    free(text);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalize_variant_pack(const struct object *pack)
{
    int64_t count = count_of(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    return count > 0 && count == count_of(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
               ? CUDNN_STATUS_SUCCESS
               : incomplete();
}

static cudnnStatus_t complete(struct object *object)
{
    switch (object->type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
        return finalize_tensor(object);
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        return finalize_graph(object);
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        return finalize_heuristics(object);
    case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
        return finalize_engine(object);
    case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
        return finalize_config(object);
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
        return finalize_plan(object);
    case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
        return finalize_variant_pack(object);
    default:
        return CUDNN_STATUS_SUCCESS;
    }
}

cudnnStatus_t finalize(struct object *object)
{
    cudnnStatus_t status = complete(object);
    object->finalized = status == CUDNN_STATUS_SUCCESS;
    return status;
}

bool is_withheld(const struct object *object, cudnnBackendAttributeName_t name)
{
    switch (name) {
    case CUDNN_ATTR_OPERATIONGRAPH_OPS:
        return true;
    case CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED:
        return object->engine && object->engine->technique != COMPILED;
    case CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION:
        return sim_switch_is(SIMGPU_CUDNN_PLAN_JSON, "refused");
    default:
        return false;
    }
}
