#include "read/runs.h"

#include "base/text.h"

static int by_start(const void *left, const void *right)
{
    return COMPARE((*(struct process *const *)left)->start_time,
                   (*(struct process *const *)right)->start_time);
}

static void keep_processes(struct trace *trace, const char *run_id, const struct run *run)
{
    size_t kept = 0;
    VEC_EACH(slot, &trace->processes) {
        struct process *process = *slot;
        if ((!run_id || text_equal(process->run_id, run_id)) &&
            (!run ||
             (run->start_time <= process->start_time && process->start_time <= run->end_time)))
            trace->processes.items[kept++] = process;
        else
            process_destroy(process);
    }
    trace->processes.count = kept;
}

/* A run ID spans from its first process's start to its last one's end, gaps included. */
static void list_runs(struct trace *trace)
{
    struct map ends = {0};
    VEC_SORT(&trace->processes, by_start);
    VEC_EACH(process, &trace->processes) {
        uint64_t id = (uintptr_t)(*process)->run_id;
        if (*(*process)->run_id && (*process)->end_time > map_get(&ends, id))
            map_put(&ends, id, (*process)->end_time);
    }
    struct run *run = NULL;
    VEC_EACH(slot, &trace->processes) {
        const struct process *process = *slot;
        if (!run || process->start_time > run->end_time) {
            size_t number = trace->other_runs.count + 1;
            VEC_PUSH(&trace->other_runs, (struct run){number, process->run_id, process->start_time,
                                                      process->start_time});
            run = &trace->other_runs.items[number - 1];
        }
        uint64_t end =
            *process->run_id ? map_get(&ends, (uintptr_t)process->run_id) : process->end_time;
        run->end_time = end > run->end_time ? end : run->end_time;
        run->process_count++;
    }
    map_finish(&ends);
}

bool runs_select(struct trace *trace, struct trace_selection selection, struct error *error)
{
    keep_processes(trace, selection.run_id, NULL);
    list_runs(trace);
    size_t count = trace->other_runs.count;
    size_t number = selection.run_number ? selection.run_number : count;
    if (!count)
        return fail(error, "no process was recorded");
    if (number > count)
        return fail(error, "there is no run %zu: the runs are numbered from 1 to %zu", number,
                    count);

    struct run *runs = trace->other_runs.items;
    trace->run = runs[number - 1];
    memmove(runs + number - 1, runs + number, (count - number) * sizeof *runs);
    trace->other_runs.count--;
    keep_processes(trace, NULL, &trace->run);
    return true;
}
