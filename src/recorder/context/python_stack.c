#include "recorder/context/python_stack.h"

#include <errno.h>

#include "base/code_points.h"
#include "recorder/context/python_interpreter.h"
#include "recorder/thread.h"

enum {
    CACHE_BYTES = 4 << 20,
    MAX_NAME_SIZE = 1024
};

struct frame_entry {
    struct python_position position;
    uint32_t id;
    int32_t version;
    int32_t first_line;
    /* The rest is for code without a version. */
    uint32_t table_size;
    struct string_shape {
        uint32_t count, width;
    } file, name;
    uint8_t contents[]; /* the file, the name, and the line table up to the position */
};

void python_stacks_clear(struct python_stacks *stacks)
{
    map_finish(&stacks->frames);
    pool_finish(&stacks->entries);
    stacks->entry_bytes = 0;
}

static uint64_t key_of(struct python_position position)
{
    return (uintptr_t)position.code + ((uint64_t)position.offset << 44);
}

/* CPython too uses zero for none, once it has run out of numbers. */
static int32_t version_of(const char *code)
{
    return python.layout.code.version ? python_int32(code, python.layout.code.version) : 0;
}

/* Compares a string with the copy at *contents, and moves past that. */
static inline bool string_matches(struct python_string string, struct string_shape shape,
                                  const uint8_t **contents)
{
    const uint8_t *copy = *contents;
    size_t size = string.count * string.width;
    *contents += size;
    return string.count == shape.count && string.width == shape.width &&
           memcmp(string.points, copy, size) == 0;
}

static bool contents_match(const struct frame_entry *entry, const char *code)
{
    const struct python_layout *layout = &python.layout;
    const uint8_t *contents = entry->contents;
    struct python_bytes table = python_line_table(layout, code);
    return string_matches(python_string(layout, code, layout->code.file), entry->file, &contents) &&
           string_matches(python_string(layout, code, layout->code.name), entry->name, &contents) &&
           table.size >= entry->table_size && memcmp(table.data, contents, entry->table_size) == 0;
}

static bool entry_matches(const struct frame_entry *entry, struct python_position position)
{
    return entry->position.code == position.code && entry->position.offset == position.offset &&
           entry->first_line == python_int32(position.code, python.layout.code.first_line) &&
           entry->version == version_of(position.code) &&
           (entry->version || contents_match(entry, position.code));
}

static void remember(struct python_stacks *stacks, struct python_position position, uint32_t id,
                     size_t table_used)
{
    const struct python_layout *layout = &python.layout;
    const char *code = position.code;
    struct python_string file = python_string(layout, code, layout->code.file);
    struct python_string name = python_string(layout, code, layout->code.name);
    size_t file_size = file.count * file.width, name_size = name.count * name.width;
    int32_t version = version_of(code);
    size_t size = sizeof(struct frame_entry) + (version ? 0 : file_size + name_size + table_used);

    if (stacks->entry_bytes > CACHE_BYTES)
        python_stacks_clear(stacks);
    struct frame_entry *entry = pool_allocate(&stacks->entries, size);
    if (!entry)
        return;
    *entry = (struct frame_entry){
        .position = position,
        .id = id,
        .version = version,
        .first_line = python_int32(code, layout->code.first_line),
        .table_size = table_used,
        .file = {file.count, file.width},
        .name = {name.count, name.width},
    };
    if (!version) {
        uint8_t *next = mempcpy(entry->contents, file.points, file_size);
        next = mempcpy(next, name.points, name_size);
        memcpy(next, python_line_table(layout, code).data, table_used);
    }
    map_put_pointer(&stacks->frames, key_of(position), entry);
    stacks->entry_bytes += size;
}

static uint32_t name_id(struct thread *thread, const char *code, size_t offset)
{
    struct python_string string = python_string(&python.layout, code, offset);
    char text[MAX_NAME_SIZE];
    return thread_name(
        thread, text,
        code_points_to_utf8(text, sizeof text, string.points, string.count, string.width));
}

__attribute__((noinline)) static uint32_t learn(struct thread *thread, struct python_stacks *stacks,
                                                struct python_position position)
{
    int saved_errno = errno;
    size_t table_used;
    struct python_frame_record record = {
        .file = name_id(thread, position.code, python.layout.code.file),
        .function = name_id(thread, position.code, python.layout.code.name),
        .line = python_line(&python.layout, position, &table_used),
    };
    uint32_t id = 0;
    if (record.file && record.function)
        id = thread_intern(thread, &record.id, &RECORD_OF(RECORD_PYTHON_FRAME, record, NULL, 0));
    if (id)
        remember(stacks, position, id, table_used);
    errno = saved_errno;
    return id;
}

uint32_t python_stack_current(struct thread *thread, struct python_stacks *stacks)
{
    const struct python_layout *layout = &python.layout;
    uint32_t ids[PYTHON_MAX_FRAMES];
    size_t count = 0;
    for (const char *frame = python_innermost_frame(); frame && count < PYTHON_MAX_FRAMES;
         frame = python_pointer(frame, layout->frame.previous)) {
        if (python_frame_is_internal(layout, frame))
            continue;
        struct python_position position = python_frame_position(layout, frame);
        if (python_pointer(position.code, PYTHON_OBJECT_TYPE) != python.code_type ||
            python_frame_is_incomplete(layout, frame, position))
            continue;
        const struct frame_entry *entry = map_get_pointer(&stacks->frames, key_of(position));
        uint32_t id =
            entry && entry_matches(entry, position) ? entry->id : learn(thread, stacks, position);
        if (!id)
            return 0;
        ids[count++] = id;
    }
    if (!count)
        return 0;
    struct stack_record record;
    return thread_intern(thread, &record.id,
                         &RECORD_OF(RECORD_PYTHON_STACK, record, ids, count * sizeof *ids));
}
