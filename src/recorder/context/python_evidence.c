#include "recorder/context/python_evidence.h"

#include "recorder/context/python_interpreter.h"
#include "recorder/hot.h"

enum {
    WIDTH_OF_TABLE = 0
};

struct contents {
    const void *bytes;
    size_t size;
    size_t width; /* of a string's characters */
};

struct python_copy {
    uint32_t size, width;
    uint8_t bytes[];
};

struct python_evidence {
    size_t count;
    struct python_claim claims[];
};

void python_copies_finish(struct python_copies *copies)
{
    map_finish(&copies->by_object);
    pool_finish(&copies->pool);
    copies->size = 0;
}

static void *allocate(struct python_copies *copies, size_t size)
{
    copies->size += size;
    return pool_allocate(&copies->pool, size);
}

static inline struct contents contents_of(const char *object, bool is_table)
{
    if (is_table) {
        struct python_bytes table = python_bytes(object);
        return (struct contents){table.data, table.size, WIDTH_OF_TABLE};
    }
    struct python_string string = python_string(&python.layout, object);
    return (struct contents){string.points, string.count * string.width, string.width};
}

static inline bool begins_alike(const struct python_copy *copy, struct contents contents,
                                size_t size)
{
    return contents.size == copy->size && contents.width == copy->width &&
           memcmp(contents.bytes, copy->bytes, size) == 0;
}

static const struct python_copy *copy_of(struct python_copies *copies, const char *object,
                                         bool is_table)
{
    struct contents contents = contents_of(object, is_table);
    struct python_copy *copy = map_get_pointer(&copies->by_object, (uintptr_t)object);
    if (copy && begins_alike(copy, contents, contents.size))
        return copy;
    copy = allocate(copies, sizeof *copy + contents.size);
    if (!copy)
        return NULL;
    *copy = (struct python_copy){contents.size, contents.width};
    memcpy(copy->bytes, contents.bytes, contents.size);
    map_put_pointer(&copies->by_object, (uintptr_t)object, copy);
    return copy;
}

/* Of a string all matters, and of a line table the first `table_used` bytes. */
static void add_claim(struct python_draft *draft, const char *object, bool is_table,
                      size_t table_used)
{
    VEC_EACH(claim, &draft->claims) {
        if (claim->object == object) {
            claim->size = table_used > claim->size ? table_used : claim->size;
            return;
        }
    }
    const struct python_copy *copy = copy_of(draft->copies, object, is_table);
    if (!copy || !VEC_PUSH(&draft->claims,
                           (struct python_claim){object, copy, is_table ? table_used : copy->size}))
        draft->failed = true;
}

void python_draft_add(struct python_draft *draft, const char *code, size_t table_used)
{
    const struct python_layout *layout = &python.layout;
    add_claim(draft, python_pointer(code, layout->code.file), false, 0);
    add_claim(draft, python_pointer(code, layout->code.name), false, 0);
    add_claim(draft, python_pointer(code, layout->code.line_table), true, table_used);
}

const struct python_evidence *python_draft_finish(struct python_draft *draft)
{
    size_t size = draft->claims.count * sizeof(struct python_claim);
    struct python_evidence *evidence =
        size && !draft->failed ? allocate(draft->copies, sizeof *evidence + size) : NULL;
    if (evidence) {
        evidence->count = draft->claims.count;
        memcpy(evidence->claims, draft->claims.items, size);
    }
    VEC_FINISH(&draft->claims);
    return evidence;
}

HOT bool python_evidence_holds(const struct python_evidence *evidence)
{
    /* Each is likely to be a cache miss, and this lets them overlap. */
    for (size_t i = 0; i < evidence->count; i++) {
        __builtin_prefetch(evidence->claims[i].copy);
        __builtin_prefetch(evidence->claims[i].object + PYTHON_STRING_STATE);
    }
    for (size_t i = 0; i < evidence->count; i++) {
        const struct python_copy *copy = evidence->claims[i].copy;
        if (!begins_alike(copy,
                          contents_of(evidence->claims[i].object, copy->width == WIDTH_OF_TABLE),
                          evidence->claims[i].size))
            return false;
    }
    return true;
}
