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

/* Extends whatever has this key to `end`, and returns where it ends then. */
static uint64_t extend(struct map *ends, uint64_t key, uint64_t end)
{
    if (end > map_get(ends, key))
        map_put(ends, key, end);
    return map_get(ends, key);
}

/* A run ID spans from its first process's start to its last one's end, gaps included. So does a
 * communicator, which keeps its ranks together however far their hosts' clocks are apart. */
static uint64_t end_with_relatives(struct map *ends, const struct process *process)
{
    uint64_t end = process->end_time;
    if (*process->run_id)
        end = extend(ends, (uintptr_t)process->run_id, end);
    VEC_EACH(communicator, &process->communicators) {
        uint64_t shared = extend(ends, (*communicator)->id, process->end_time);
        end = shared > end ? shared : end;
    }
    return end;
}

static void list_runs(struct trace *trace)
{
    struct map ends = {0};
    VEC_SORT(&trace->processes, by_start);
    VEC_EACH(process, &trace->processes)
        end_with_relatives(&ends, *process);
    struct run *run = NULL;
    VEC_EACH(slot, &trace->processes) {
        const struct process *process = *slot;
        if (!run || process->start_time > run->end_time) {
            size_t number = trace->other_runs.count + 1;
            VEC_PUSH(&trace->other_runs, (struct run){number, process->run_id, process->start_time,
                                                      process->start_time});
            run = &trace->other_runs.items[number - 1];
        }
        uint64_t end = end_with_relatives(&ends, process);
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
