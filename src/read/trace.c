#include "read/trace.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "read/recording.h"
#include "read/runs.h"

static bool add_path(struct trace *trace, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "%s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return recording_add(trace, path, error);
    if (recording_owns_file(path))
        return fail(error, "%s: this is one file of a recording; give the recording's folder",
                    path);
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return fail(error, "%s: the file is empty", path);
    return fail(error, "%s: not a cutrail recording, which is a folder", path);
}

static int by_rank_then_start(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    if (a->has_rank != b->has_rank)
        return COMPARE(b->has_rank, a->has_rank);
    if (a->rank != b->rank)
        return COMPARE(a->rank, b->rank);
    return a->start_time != b->start_time ? COMPARE(a->start_time, b->start_time)
                                          : strcmp(a->path, b->path);
}

struct trace *trace_open(const char *const *paths, size_t count, struct trace_selection selection,
                         struct error *error)
{
    struct trace *trace = memory_zeroed(sizeof *trace);
    bool opened = true;
    for (size_t i = 0; opened && i < count; i++)
        opened = add_path(trace, paths[i], error);
    if (!opened || !runs_select(trace, selection, error)) {
        trace_close(trace);
        return NULL;
    }
    VEC_SORT(&trace->processes, by_rank_then_start);
    return trace;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    VEC_EACH(process, &trace->processes)
        process_destroy(*process);
    VEC_FINISH(&trace->processes);
    VEC_FINISH(&trace->other_runs);
    pool_finish(&trace->pool);
    free(trace);
}
