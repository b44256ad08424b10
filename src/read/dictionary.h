/* One process's definitions, by ID, as interned objects of the event model. */
#pragma once

#include "base/pool.h"
#include "read/events.h"

/* Zero it and set the pool. */
struct dictionary {
    struct pool *pool;
    struct map by_type[RECORD_TYPE_COUNT];
    bool name_frames; /* from the modules' files, for frames that the writer never saw */
};

void dictionary_finish(struct dictionary *dictionary);
/* Takes any definition but a node's, and ignores other records. */
void dictionary_define(struct dictionary *dictionary, const struct record *record);

/* NULL if the ID is zero, or was never defined as that type. */
static inline const void *dictionary_get(const struct dictionary *dictionary, enum record_type type,
                                         uint64_t id)
{
    return id ? map_get_pointer(&dictionary->by_type[type], id) : NULL;
}

static inline const char *dictionary_name(const struct dictionary *dictionary, uint64_t id)
{
    const char *name = dictionary_get(dictionary, RECORD_NAME, id);
    return name ? name : "(unknown)";
}

static inline struct context dictionary_context(const struct dictionary *dictionary,
                                                const struct context_fields *fields)
{
    return (struct context){dictionary_get(dictionary, RECORD_STACK, fields->stack),
                            dictionary_get(dictionary, RECORD_PYTHON_STACK, fields->python_stack),
                            dictionary_get(dictionary, RECORD_RANGE, fields->range),
                            dictionary_get(dictionary, RECORD_PLAN, fields->plan)};
}
