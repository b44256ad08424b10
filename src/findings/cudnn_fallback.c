/* cudnn-fallback: convolutions that PyTorch ran on its own kernels although it had cuDNN. */
#include "base/memory.h"
#include "base/text.h"
#include "findings/detectors.h"
#include "findings/verdicts.h"
#include "findings/wording.h"

enum {
    TOP_LINES = 4
};

enum route {
    ROUTE_UNKNOWN,
    ROUTE_NO_CONVOLUTION,
    ROUTE_FALLBACK,
    ROUTE_BACKWARD /* which calls any implementation directly, so only its kernels tell */
};

struct operator_route {
    enum route route;
    const char *implementation;
};

struct line {
    const struct source *source;
    const char *implementation; /* NULL if only backward work was seen */
    struct work forward, backward;
    bool backward_unfolds;
};

struct fallbacks {
    struct pool *pool;
    struct verdicts verdicts;
    VEC(struct operator_route) routes; /* by operator */

    /* Of the process that is being read. */
    VEC(struct line) lines;
    struct map places; /* one more than the index */
};

/* PyTorch chooses its own depthwise kernels because they are faster, so they are not here. */
static struct operator_route route_of(const struct operator_path *path)
{
    struct operator_route found = {ROUTE_NO_CONVOLUTION};
    for (size_t i = 0; path->kind == OPERATOR_FRAMEWORK && i < path->depth; i++) {
        const char *name = path->names[i];
        if (text_starts_with(name, "aten::slow_conv") || text_starts_with(name, "aten::_slow_conv"))
            return (struct operator_route){ROUTE_FALLBACK, name};
        if (text_equal(name, "aten::convolution_backward"))
            found.route = ROUTE_BACKWARD;
    }
    return found;
}

static const struct operator_route *known_route(struct fallbacks *self,
                                                const struct operator_path *path)
{
    while (self->routes.count <= path->index)
        VEC_PUSH(&self->routes, (struct operator_route){ROUTE_UNKNOWN});
    struct operator_route *route = &self->routes.items[path->index];
    if (route->route == ROUTE_UNKNOWN)
        *route = route_of(path);
    return route;
}

static struct line *line_at(struct fallbacks *self, const struct source *source)
{
    size_t place = map_get(&self->places, (uintptr_t)source);
    if (!place) {
        VEC_PUSH(&self->lines, (struct line){source});
        place = self->lines.count;
        map_put(&self->places, (uintptr_t)source, place);
    }
    return &self->lines.items[place - 1];
}

static bool unfolds(const char *kernel)
{
    return strstr(kernel, "native") &&
           (strstr(kernel, "2col_kernel") || strstr(kernel, "col2im") || strstr(kernel, "vol2im"));
}

static void on_gpu_op(void *context, const struct linked_op *linked)
{
    const struct attribution *to = &linked->attribution;
    if (!to->operator_path || to->cudnn)
        return;
    const struct operator_route *route = known_route(context, to->operator_path);
    if (route->route == ROUTE_NO_CONVOLUTION)
        return;
    struct line *line = line_at(context, to->source);
    bool backward = route->route == ROUTE_BACKWARD || strstr(route->implementation, "backward");
    struct work *work = backward ? &line->backward : &line->forward;
    work->gpu_ops++;
    work->time_ns += linked->op->duration;
    if (!backward)
        line->implementation = route->implementation;
    else if (!line->backward_unfolds)
        line->backward_unfolds = route->route == ROUTE_FALLBACK || unfolds(linked->op->name);
}

static struct work work_of(const struct line *line)
{
    struct work backward = line->backward_unfolds ? line->backward : (struct work){0};
    return (struct work){line->forward.gpu_ops + backward.gpu_ops,
                         line->forward.time_ns + backward.time_ns};
}

static int by_most_time(const void *left, const void *right)
{
    struct work a = work_of(left), b = work_of(right);
    return a.time_ns != b.time_ns ? COMPARE(b.time_ns, a.time_ns) : COMPARE(b.gpu_ops, a.gpu_ops);
}

static const char *implementation_of(const struct line *line)
{
    return line->implementation ? line->implementation : "aten::convolution_backward";
}

static void judge(struct fallbacks *self, const struct process *process,
                  const struct library *cudnn)
{
    struct pool *pool = self->pool;
    struct work total = {0};
    size_t count = 0;
    VEC_SORT(&self->lines, by_most_time);
    VEC_EACH(line, &self->lines) {
        total.gpu_ops += work_of(line).gpu_ops;
        total.time_ns += work_of(line).time_ns;
        count += work_of(line).gpu_ops > 0;
    }
    if (!count)
        return;
    struct finding finding = {
        "cudnn-fallback",
        SEVERITY_WARNING,
        pool_printf(pool,
                    "%s ran on PyTorch's own kernels (%s) although cuDNN %s was loaded, "
                    "taking %s in %s",
                    count == 1 ? "a convolution" : "convolutions",
                    implementation_of(self->lines.items), cudnn->version,
                    duration_text(total.time_ns).text,
                    say_count(pool, total.gpu_ops, "GPU operation")),
        "Check that torch.backends.cudnn.enabled is True there. PyTorch also avoids cuDNN for very "
        "large tensors, and some releases do for half-precision Conv3d, so try another release.",
        total.time_ns,
        {self->lines.items[0].source},
    };
    for (size_t i = 0; i < count && i < TOP_LINES; i++) {
        const struct line *line = &self->lines.items[i];
        finding_add_evidence(
            &finding, line->source,
            pool_printf(pool, "%s took %s forward and %s backward", implementation_of(line),
                        duration_text(line->forward.time_ns).text,
                        line->backward_unfolds ? duration_text(line->backward.time_ns).text
                                               : "nothing"));
    }
    if (count > TOP_LINES)
        finding_add_evidence(
            &finding, NULL,
            pool_printf(pool, "and so on, at %s", say_count(pool, count - TOP_LINES, "more line")));
    verdicts_add(&self->verdicts, process, 0, &finding);
}

static void on_end_process(void *context, const struct process *process)
{
    struct fallbacks *self = context;
    const struct library *cudnn = NULL;
    VEC_EACH(library, &process->libraries)
        if (!cudnn && text_equal(library->name, "cudnn"))
            cudnn = library;
    if (cudnn)
        judge(self, process, cudnn);
    VEC_FINISH(&self->lines);
    map_finish(&self->places);
}

static void conclude(void *context, const struct totals *totals, finding_list *findings)
{
    verdicts_conclude(&((struct fallbacks *)context)->verdicts, totals, findings);
}

static void destroy(void *context)
{
    struct fallbacks *self = context;
    verdicts_finish(&self->verdicts);
    VEC_FINISH(&self->routes);
    free(self);
}

struct detector cudnn_fallback_detector(struct pool *pool)
{
    struct fallbacks *self = memory_zeroed(sizeof *self);
    self->pool = pool;
    return (struct detector){
        {self, .gpu_op = on_gpu_op, .end_process = on_end_process}, conclude, destroy};
}
