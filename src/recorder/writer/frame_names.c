#include "recorder/writer/frame_names.h"

#include "base/memory.h"
#include "base/vec.h"
#include "format/elf_symbols.h"

typedef VEC(struct frame_record) frame_list;

static void remember_module(struct frame_names *names, const struct record *record)
{
    char *blob = memory_zeroed(record->blob_size + 2);
    if (blob && map_put_pointer(&names->modules, record->fields[0], blob))
        memcpy(blob, record->blob, record->blob_size);
    else
        free(blob);
}

static int by_module_and_address(const void *left, const void *right)
{
    const struct frame_record *a = left, *b = right;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

static void name_frames_of_module(struct frame_names *names, const struct frame_record *frames,
                                  size_t count)
{
    const char *path = map_get_pointer(&names->modules, frames->module);
    struct symbol_query *queries = path ? memory_zeroed(count * sizeof *queries) : NULL;
    if (!queries)
        return;
    /* A call can be a function's last instruction, which puts its return address in the next. */
    for (size_t i = 0; i < count; i++)
        queries[i].address = frames[i].address - 1;
    elf_symbols_find(path, path + strlen(path) + 1, queries, count, &names->texts);
    for (size_t i = 0; i < count; i++)
        if (queries[i].found)
            map_put(&names->offsets, frames[i].id, queries[i].name_offset + 1);
    free(queries);
}

static void collect(struct frame_names *names, frame_list *frames, const struct record *record)
{
    if (record->type == RECORD_MODULE)
        remember_module(names, record);
    else if (record->type == RECORD_FRAME)
        VEC_PUSH(frames, *(const struct frame_record *)record->fields);
}

void frame_names_prepare(struct frame_names *names, const struct record *taken,
                         const struct ring_cursor *cursors, size_t count, uint64_t until)
{
    map_finish(&names->offsets);
    bytes_finish(&names->texts);

    frame_list frames = {0};
    collect(names, &frames, taken);
    for (size_t i = 0; i < count; i++) {
        struct ring_cursor ahead = cursors[i];
        for (struct record record; ring_merge_next(&ahead, 1, until, &record);)
            collect(names, &frames, &record);
    }
    VEC_SORT(&frames, by_module_and_address);
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        while (end < frames.count && frames.items[end].module == frames.items[first].module)
            end++;
        name_frames_of_module(names, frames.items + first, end - first);
    }
    VEC_FINISH(&frames);
}

void frame_names_attach(const struct frame_names *names, struct record *frame)
{
    uint64_t place = map_get(&names->offsets, frame->fields[0]);
    if (place) {
        frame->blob = names->texts.data + place - 1;
        frame->blob_size = strlen(frame->blob);
    }
}
