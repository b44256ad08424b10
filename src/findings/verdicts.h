/* Findings that are reached for each process. Ranks share their faults, so each is told once. */
#pragma once

#include "findings/finding.h"

struct verdict {
    struct finding finding;
    const struct process *process; /* whose figures these are */
    size_t processes;
};

/* A zeroed one is empty. */
struct verdicts {
    VEC(struct verdict) list;
    struct map places; /* one more than the index */
};

/* Of those with the same ID and key, the first with the most time at stake speaks for all. */
void verdicts_add(struct verdicts *verdicts, const struct process *process, uint64_t key,
                  const struct finding *finding);
void verdicts_conclude(const struct verdicts *verdicts, const struct totals *totals,
                       finding_list *findings);
void verdicts_finish(struct verdicts *verdicts);
