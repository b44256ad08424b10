/* One communicator as all of its ranks saw it, matched by sequence number.
 *
 * Ranks are read one after another. The first leaves a window of its last collectives, which the
 * others are held to, and a running digest vouches for everything before the window. So a meeting
 * takes the same memory however long the job ran. */
#pragma once

#include "findings/rank_list.h"
#include "findings/ranks/participant.h"

/* A rank's entry to an operation. Its sequence is zero if there was none. */
struct entry {
    struct collective collective;
    const struct source *source;
    uint64_t time; /* by that rank's clock */
};

/* A series of entries that another rank must repeat. */
struct series {
    struct entry last;
    uint64_t seen;
    uint64_t digest;
};

struct member {
    struct meeting *meeting;
    struct participant *participant;
    uint32_t rank; /* in the communicator */
    struct series collectives;
    struct series replays;    /* of graphs that hold its operations, numbered as they come */
    struct entry difference;  /* its first that differs from the window's */
    uint64_t differs_before;  /* its digest was already wrong at this sequence number */
    uint64_t digest_error;    /* by how much, which is the same for all that went alike */
    struct map lines;         /* how many collectives came from each source */
    struct entry last_launch; /* outside graphs */
    uint64_t launched, ended; /* such launches, and their GPU records */
    uint64_t gpu_ns;
    uint64_t late_ns; /* that others waited because it came last; see meeting_settle */
    uint64_t times_late;
};

/* The sends from one rank to another, and their receives. */
struct lane {
    uint32_t from, to;
    struct series sends, receives;
};

struct meeting {
    uint64_t id, parent;
    uint32_t size;
    size_t attempt;
    struct meeting *rerun;        /* the next with this ID, which a restart can repeat */
    VEC(struct member *) members; /* those on record; by rank once settled */
    struct map by_rank;
    struct map lanes; /* once settled, only those whose two ends disagree */
    uint64_t transfers, unmatched_transfers;
    uint64_t gpu_ns, gpu_ops;

    VEC(struct slot) window;
    uint64_t window_limit; /* the last sequence number that may enter it; zero for any */

    /* These are set by meeting_settle. */
    bool settled;
    uint64_t fewest, most;    /* collectives that a member entered */
    struct entry first_short; /* the first that some member did not enter, if it is known */
    const struct member *first_short_author;
    struct entry expected; /* at the first difference */
    uint64_t compared;     /* collectives in the window with times from every member */
    uint64_t compared_ns;  /* the length of the window, less its longest pauses */
};

struct meeting *meeting_create(const struct communicator *communicator);
void meeting_destroy(struct meeting *meeting);
struct member *meeting_join(struct meeting *meeting, struct participant *participant,
                            uint32_t rank);
/* NULL if that rank is not on record. */
struct member *meeting_member(const struct meeting *meeting, uint32_t rank);

void member_enter(struct member *member, const struct entry *entry);
void member_replay(struct member *member, const struct linked_call *launch);
void member_see_gpu_op(struct member *member, const struct linked_op *linked);
/* Its process has been read to the end. */
void member_leave(struct member *member);
/* Draws what the findings need from the window, and frees it. Nobody may join afterwards. */
void meeting_settle(struct meeting *meeting);

/* Equal for two entries if they agree on all that NCCL needs them to. */
uint64_t shape_of(const struct collective *collective);
/* False if the disk cap has deleted every collective that it may have entered. */
bool member_count_is_known(const struct member *member);
bool member_has_every_call(const struct member *member);
/* How many collectives, from the first, every member entered alike. */
uint64_t meeting_matched(const struct meeting *meeting);
/* The collectives after those, and the transfers and replays that lack a counterpart. */
uint64_t meeting_unmatched(const struct meeting *meeting);
/* Its rank in the job, or in the communicator where the job's ranks do not tell members apart. */
uint64_t member_number(const struct member *member);
/* "ranks 0-7" */
const char *say_members(struct pool *pool, const struct meeting *meeting);

static inline bool series_is_whole(const struct series *series)
{
    return series->seen == series->last.collective.sequence;
}
