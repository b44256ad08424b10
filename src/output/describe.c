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

const char *describe_cudnn_problem(struct pool *pool, const struct cudnn_choice *choice)
{
    enum {
        TENSORS_SHOWN = 2
    };
    const struct cudnn_problem *problem = &choice->problem;
    if (!*problem->operation)
        return "(unreadable plan)";
    struct bytes text = {0};
    bytes_printf(&text, "%s", problem->operation);
    if (problem->tensor_count)
        bytes_printf(&text, " %s", problem->tensors[0].type);
    if (*problem->layout)
        bytes_printf(&text, " %s", problem->layout);
    for (size_t i = 0; i < problem->tensor_count && i < TENSORS_SHOWN; i++) {
        const struct cudnn_tensor *tensor = &problem->tensors[i];
        bytes_printf(&text, " %s[", tensor->role);
        for (size_t dim = 0; dim < tensor->rank; dim++)
            bytes_printf(&text, "%s%" PRId64, dim ? "," : "", tensor->dims[dim]);
        bytes_printf(&text, "]");
    }
    return take_text(pool, &text);
}

const char *describe_knob(struct pool *pool, int64_t type)
{
    const char *name = cudnn_knob_name(type);
    return name ? name : pool_printf(pool, "knob_%" PRId64, type);
}

text_list describe_notes(struct pool *pool, uint64_t bits, const char *(*name_of)(unsigned note))
{
    text_list names = {0};
    for (unsigned note = 0; note < 64; note++)
        if (bits >> note & 1)
            VEC_PUSH(&names, name_of(note) ? name_of(note) : pool_printf(pool, "note_%u", note));
    return names;
}

const char *describe_cudnn_engine(struct pool *pool, const struct cudnn_choice *choice)
{
    const struct plan *plan = choice->plan;
    if (plan->choice < 0)
        return "unknown engine";
    if (plan->kind == PLAN_LEGACY) {
        const char *name = cudnn_algorithm_name(choice->problem.operation, plan->choice);
        return name ? pool_printf(pool, "algorithm %s", name)
                    : pool_printf(pool, "algorithm %" PRId64, plan->choice);
    }
    struct bytes text = {0};
    bytes_printf(&text, "engine %" PRId64, plan->choice);
    for (size_t i = 0; i < plan->knob_count; i++)
        bytes_printf(&text, "%s%s=%" PRId64 "%s", i ? ", " : " (",
                     describe_knob(pool, plan->knobs[i].type), plan->knobs[i].value,
                     i + 1 == plan->knob_count ? ")" : "");
    return take_text(pool, &text);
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
