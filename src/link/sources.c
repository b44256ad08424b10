#include "link/sources.h"

#include <string.h>

void sources_finish(struct sources *sources)
{
    map_finish(&sources->by_place);
}

static const struct source *source_at(struct sources *sources, const char *file, uint64_t line)
{
    struct source place = {0, file, line};
    uint64_t key = (uintptr_t)pool_intern(sources->pool, &place, sizeof place);
    struct source *source = map_get_pointer(&sources->by_place, key);
    if (!source) {
        source = pool_allocate(sources->pool, sizeof *source);
        *source = (struct source){sources->by_place.count, file, line};
        map_put_pointer(&sources->by_place, key, source);
    }
    return source;
}

const struct source *sources_find(struct sources *sources, const struct context *context)
{
    for (size_t i = 0; context->python && i < context->python->count; i++) {
        const struct python_frame *frame = context->python->frames[i];
        if (!strstr(frame->file, "-packages/") && frame->file[0] != '<')
            return source_at(sources, frame->file, frame->line);
    }
    return NULL;
}
