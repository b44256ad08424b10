#include "findings/wording.h"

#include <inttypes.h>

#include "base/text.h"

const char *say_count(struct pool *pool, uint64_t count, const char *noun)
{
    bool hisses = text_ends_with(noun, "ch") || text_ends_with(noun, "s");
    const char *ending = hisses ? "es" : "s";
    return pool_printf(pool, "%s %s%s", count_text(count).text, noun, count == 1 ? "" : ending);
}

/* A framework's outermost operator is the one that the user wrote. */
static const char *caller_name(const struct operator_path *path)
{
    if (path->kind == OPERATOR_FRAMEWORK)
        for (size_t i = 0; i < path->depth; i++)
            if (text_starts_with(path->names[i], "aten::"))
                return path->names[i];
    return path->name;
}

const char *say_call(struct pool *pool, const struct linked_call *call)
{
    const struct operator_path *path = call->attribution.operator_path;
    if (!path || text_equal(caller_name(path), call->call.api))
        return call->call.api;
    return pool_printf(pool, "%s in %s", call->call.api, caller_name(path));
}

const char *say_thread(struct pool *pool, const struct process *process, uint64_t thread)
{
    if (thread == process->pid)
        return "the main thread";
    VEC_EACH(known, &process->threads)
        if (known->thread == thread && *known->name)
            return pool_printf(pool, "thread %" PRIu64 " (%s)", thread, known->name);
    return pool_printf(pool, "thread %" PRIu64, thread);
}
