#include "findings/verdicts.h"

#include "base/hash.h"

void verdicts_add(struct verdicts *verdicts, const struct process *process, uint64_t key,
                  const struct finding *finding)
{
    key = hash_mix(hash_text(finding->id), key);
    size_t place = map_get(&verdicts->places, key);
    if (!place) {
        VEC_PUSH(&verdicts->list, (struct verdict){*finding, process, 1});
        map_put(&verdicts->places, key, verdicts->list.count);
        return;
    }
    struct verdict *known = &verdicts->list.items[place - 1];
    known->processes++;
    if (finding->time_ns > known->finding.time_ns) {
        known->finding = *finding;
        known->process = process;
    }
}

/* Launchers and compile workers touch CUDA, but launch nothing. */
static bool has_company(const struct totals *totals, const struct process *process)
{
    VEC_EACH(row, &totals->processes)
        if (row->process != process && row->launch_calls)
            return true;
    return false;
}

void verdicts_conclude(const struct verdicts *verdicts, const struct totals *totals,
                       finding_list *findings)
{
    VEC_EACH(verdict, &verdicts->list) {
        struct finding finding = verdict->finding;
        struct short_text label = process_label(verdict->process);
        if (verdict->processes > 1)
            finding_add_evidence(&finding, NULL,
                                 pool_printf(totals->pool,
                                             "seen in %zu processes; these figures are from %s",
                                             verdict->processes, label.text));
        else if (has_company(totals, verdict->process))
            finding.message = pool_printf(totals->pool, "%s: %s", label.text, finding.message);
        VEC_PUSH(findings, finding);
    }
}

void verdicts_finish(struct verdicts *verdicts)
{
    VEC_FINISH(&verdicts->list);
    map_finish(&verdicts->places);
}
