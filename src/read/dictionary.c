#include "read/dictionary.h"

#include <string.h>

#include "base/bytes.h"
#include "format/elf_symbols.h"
#include "read/head_records.h"

enum {
    MAX_RANGE_DEPTH = 1024
};

struct module_file {
    const char *path, *build_id;
};

void dictionary_finish(struct dictionary *dictionary)
{
    for (size_t type = 0; type < RECORD_TYPE_COUNT; type++)
        map_finish(&dictionary->by_type[type]);
}

static const void *read_module(struct dictionary *dictionary, const struct record *record)
{
    struct module_file module = {blob_text(dictionary->pool, record, 0),
                                 blob_text(dictionary->pool, record, 1)};
    return pool_intern(dictionary->pool, &module, sizeof module);
}

static const char *symbol_in_file(struct pool *pool, const struct native_frame *frame)
{
    struct symbol_query query = {frame->address - 1};
    struct bytes names = {0};
    elf_symbols_find(frame->module, frame->build_id, &query, 1, &names);
    const char *symbol = pool_text(pool, query.found ? (const char *)names.data : "");
    bytes_finish(&names);
    return symbol;
}

static const void *read_frame(struct dictionary *dictionary, const struct record *record)
{
    struct frame_record body;
    record_read(record, &body, sizeof body);
    const struct module_file *module = dictionary_get(dictionary, RECORD_MODULE, body.module);
    if (!module)
        return NULL;
    struct native_frame frame = {blob_text(dictionary->pool, record, 0), module->path,
                                 module->build_id, body.address};
    if (!*frame.symbol && dictionary->name_frames)
        frame.symbol = symbol_in_file(dictionary->pool, &frame);
    return pool_intern(dictionary->pool, &frame, sizeof frame);
}

/* A stack with a hole in it would name the wrong operator, so it counts as unknown. */
static const void *read_stack(struct dictionary *dictionary, const struct record *record,
                              enum record_type frame_type)
{
    size_t count = record->blob_size / sizeof(uint32_t);
    struct bytes stack = {0};
    bytes_append(&stack, &count, sizeof count);
    const void *frame = "";
    for (size_t i = 0; i < count && frame; i++) {
        uint32_t id;
        memcpy(&id, (const char *)record->blob + i * sizeof id, sizeof id);
        frame = dictionary_get(dictionary, frame_type, id);
        bytes_append(&stack, &frame, sizeof frame);
    }
    const void *interned = frame ? pool_intern(dictionary->pool, stack.data, stack.size) : NULL;
    bytes_finish(&stack);
    return interned;
}

static const void *read_python_frame(struct dictionary *dictionary, const struct record *record)
{
    struct python_frame_record body;
    record_read(record, &body, sizeof body);
    struct python_frame frame = {dictionary_name(dictionary, body.file),
                                 dictionary_name(dictionary, body.function), body.line};
    return pool_intern(dictionary->pool, &frame, sizeof frame);
}

static const void *read_range(struct dictionary *dictionary, const struct record *record)
{
    struct range_record body;
    record_read(record, &body, sizeof body);
    struct range range = {dictionary_get(dictionary, RECORD_RANGE, body.parent),
                          dictionary_name(dictionary, body.name), body.kind,
                          dictionary_get(dictionary, RECORD_PYTHON_STACK, body.origin)};
    size_t depth = 0;
    for (const struct range *outer = range.parent; outer; outer = outer->parent)
        depth++;
    return depth < MAX_RANGE_DEPTH ? pool_intern(dictionary->pool, &range, sizeof range) : NULL;
}

static const void *read_plan(struct dictionary *dictionary, const struct record *record)
{
    struct plan_record body;
    record_read(record, &body, sizeof body);
    if (body.knob_count > record->blob_size / sizeof(struct plan_knob))
        return NULL;
    size_t knobs_size = body.knob_count * sizeof(struct plan_knob);
    struct plan plan = {
        .kind = body.kind,
        .choice = (int64_t)(body.choice_plus_one - 1),
        .workspace_bytes = (int64_t)(body.workspace_plus_one - 1),
        .numerical_notes = body.numerical_notes,
        .behavior_notes = body.behavior_notes,
        .knob_count = body.knob_count,
        .knobs = pool_intern(dictionary->pool, record->blob, knobs_size),
        .problem_json = pool_intern(dictionary->pool, (const char *)record->blob + knobs_size,
                                    record->blob_size - knobs_size),
    };
    return pool_intern(dictionary->pool, &plan, sizeof plan);
}

static const void *read_definition(struct dictionary *dictionary, const struct record *record)
{
    switch (record->type) {
    case RECORD_NAME:
        return blob_text(dictionary->pool, record, 0);
    case RECORD_MODULE:
        return read_module(dictionary, record);
    case RECORD_FRAME:
        return read_frame(dictionary, record);
    case RECORD_STACK:
        return read_stack(dictionary, record, RECORD_FRAME);
    case RECORD_PYTHON_FRAME:
        return read_python_frame(dictionary, record);
    case RECORD_PYTHON_STACK:
        return read_stack(dictionary, record, RECORD_PYTHON_FRAME);
    case RECORD_RANGE:
        return read_range(dictionary, record);
    case RECORD_PLAN:
        return read_plan(dictionary, record);
    default:
        return NULL;
    }
}

void dictionary_define(struct dictionary *dictionary, const struct record *record)
{
    const void *object = record->field_count ? read_definition(dictionary, record) : NULL;
    if (object)
        map_put_pointer(&dictionary->by_type[record->type], record->fields[0], object);
}
