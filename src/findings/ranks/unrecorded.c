#include "findings/ranks/unrecorded.h"

#include <inttypes.h>

#include "findings/wording.h"

enum {
    MAX_LISTED_WORLD = 1 << 20
};

const char *say_whereabouts(struct pool *pool, const struct participant *participant)
{
    const struct linked_call *last = &participant->whereabouts;
    if (!last->call.api)
        return "made no CUDA call";
    if (last->call.unfinished)
        return pool_printf(pool, "in %s instead", say_call(pool, last));
    return pool_printf(pool, "%s after %s",
                       participant->process->end == END_CLEAN ? "exited" : "made no CUDA call",
                       say_call(pool, last));
}

static struct map recorded_ranks(const struct job *job)
{
    struct map ranks = {0};
    VEC_EACH(participant, &job->participants)
        if ((*participant)->process->has_rank)
            map_put(&ranks, (*participant)->process->rank, true);
    return ranks;
}

/* Only then does a rank of the communicator say which rank of the job is meant. */
static bool is_whole_job(const struct meeting *meeting)
{
    VEC_EACH(member, &meeting->members) {
        const struct process *process = (*member)->participant->process;
        if (process->has_rank &&
            (process->rank != (*member)->rank || process->world_size != meeting->size))
            return false;
    }
    return true;
}

static const char *say_no_recording(struct pool *pool, rank_list *ranks, const char *of_what)
{
    const char *who = say_ranks(pool, ranks);
    return pool_printf(pool, "%s%s %s no recording", who, of_what,
                       ranks->count == 1 ? "has" : "have");
}

const char *say_absent_members(const struct job *job, const struct meeting *meeting)
{
    bool whole_job = is_whole_job(meeting);
    struct map recorded = recorded_ranks(job);
    rank_list unrecorded = {0}, outside = {0};
    for (uint32_t rank = 0; rank < meeting->size; rank++) {
        rank_list *list = whole_job && map_get(&recorded, rank) ? &outside : &unrecorded;
        if (!meeting_member(meeting, rank))
            VEC_PUSH(list, rank);
    }
    const char *said = outside.count ? pool_printf(job->pool, "%s did not join the communicator",
                                                   say_ranks(job->pool, &outside))
                                     : say_no_recording(job->pool, &unrecorded,
                                                        whole_job ? "" : " of the communicator");
    map_finish(&recorded);
    VEC_FINISH(&unrecorded);
    VEC_FINISH(&outside);
    return said;
}

/* By the launcher's count of ranks, else by the largest communicator's. */
static const char *say_missing_ranks(const struct job *job)
{
    const struct meeting *largest = job->meetings.items[0];
    VEC_EACH(meeting, &job->meetings)
        largest = (*meeting)->size > largest->size ? *meeting : largest;
    uint64_t world = largest->members.items[0]->participant->process->world_size;
    if (!world || world > MAX_LISTED_WORLD)
        return largest->members.count < largest->size ? say_absent_members(job, largest) : NULL;

    struct map recorded = recorded_ranks(job);
    rank_list missing = {0};
    for (uint64_t rank = 0; rank < world; rank++)
        if (!map_get(&recorded, rank))
            VEC_PUSH(&missing, rank);
    const char *said =
        missing.count
            ? say_no_recording(job->pool, &missing, pool_printf(job->pool, " of %" PRIu64, world))
            : NULL;
    map_finish(&recorded);
    VEC_FINISH(&missing);
    return said;
}

void find_unrecorded(const struct job *job, finding_list *findings)
{
    const char *missing = job->meetings.count ? say_missing_ranks(job) : NULL;
    if (missing)
        VEC_PUSH(findings,
                 (struct finding){"ranks-missing", SEVERITY_NOTE, missing,
                                  "Give every host's folder, and check CUTRAIL_RANKS. A rank that "
                                  "dies before its first CUDA call leaves no recording."});
    if (job->unexplained_kernels)
        VEC_PUSH(
            findings,
            (struct finding){
                "collectives-missing", SEVERITY_NOTE,
                pool_printf(job->pool,
                            "the collectives behind %s are not on record, so they have no "
                            "sizes and are not matched across ranks",
                            say_count(job->pool, job->unexplained_kernels, "NCCL kernel")),
                "NCCL is linked statically, one group gave several communicators the same stream, "
                "or the disk cap deleted the capture of their graph."});
}
