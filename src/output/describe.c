#include "output/describe.h"

#include <inttypes.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/text.h"

static const char *take_text(struct pool *pool, struct bytes *built)
{
    const char *text = pool_intern(pool, built->data, built->size);
    bytes_finish(built);
    return text;
}

const char *describe_operator(struct pool *pool, const struct operator_path *path)
{
    struct bytes text = {0};
    for (size_t i = 0; i < path->depth; i++)
        bytes_printf(&text, "%s%s", i ? " > " : "", path->names[i]);
    return take_text(pool, &text);
}

const char *describe_source(struct pool *pool, const struct source *source, const char *base)
{
    const char *file = source->file;
    if (base && *base && text_starts_with(file, base) && file[strlen(base)] == '/')
        file += strlen(base) + 1;
    return pool_printf(pool, "%s:%" PRIu64, file, source->line);
}

/* Where the parameter list that ends a demangled function begins, or the end of any other name. */
static size_t length_without_parameters(const char *name)
{
    size_t length = strlen(name), depth = 0;
    if (!text_ends_with(name, ")"))
        return length;
    for (size_t i = length; i-- > 1;) {
        depth += (name[i] == ')') - (name[i] == '(');
        if (depth == 0)
            return name[i - 1] == ' ' ? length : i;
    }
    return length;
}

const char *describe_kernel(struct pool *pool, const char *name)
{
    static const char *const noise[] = {
        "at::native::", "(anonymous namespace)::", "at::cuda::", "at::", "c10::", "std::",
        "detail::",     "binary_internal::"};
    name += text_starts_with(name, "void ") ? strlen("void ") : 0;
    struct bytes text = {0};
    for (const char *at = name, *end = name + length_without_parameters(name); at < end;) {
        size_t skipped = 0;
        for (size_t i = 0; !skipped && i < COUNT_OF(noise); i++)
            if ((at == name || strchr("<(, :", at[-1])) && text_starts_with(at, noise[i]))
                skipped = strlen(noise[i]);
        if (!skipped)
            bytes_append(&text, at, 1);
        at += skipped ? skipped : 1;
    }
    return take_text(pool, &text);
}
