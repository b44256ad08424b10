/* What one process of a distributed job did outside its collectives: where it was at the end, and
 * where its time went. Its times are compared only with each other. */
#pragma once

#include "base/map.h"
#include "link/linked.h"

/* The time spent on one source line. */
struct habit {
    const struct source *source;
    uint64_t gpu_ns;
    uint64_t host_ns; /* between the call before, and this line's */
    uint64_t longest_host_ns;
    const struct source *usually_after; /* the line of the call before */
    uint64_t lead_ns;                   /* of that line over the others */
};

struct participant {
    const struct process *process;
    size_t attempt, attempts; /* among the processes of its rank that use NCCL, from 1 */
    bool communicates;        /* it has entered a collective */
    bool singled_out;         /* by a finding */
    uint64_t compute_ns;      /* GPU time outside NCCL's kernels */
    uint64_t collective_ns;   /* and inside them */
    uint64_t last_activity;
    struct linked_call whereabouts; /* the call that it is stuck in, else its last */
    struct map habits;              /* by source, since the first collective */
};

void participant_destroy(struct participant *participant);
void participant_see_call(struct participant *participant, const struct linked_call *call);
void participant_see_compute(struct participant *participant, const struct linked_op *linked);

/* For how long the process is known to have lived after `time`. */
uint64_t participant_lived_after(const struct participant *participant, uint64_t time);
/* Whether any record is missing, apart from what the disk cap deleted and its last moment. */
bool participant_has_holes(const struct participant *participant);
