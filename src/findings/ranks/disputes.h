/* The places where a communicator's ranks fail to meet, found without comparing their clocks. */
#pragma once

#include "findings/ranks/meeting.h"

enum dispute_kind {
    DISPUTE_OTHER_ARGUMENTS,
    DISPUTE_EARLIER_ARGUMENTS, /* somewhere before the window, or in a lane */
    DISPUTE_NOT_ENTERED,
    DISPUTE_NOT_REPLAYED,
    DISPUTE_UNRECORDED, /* those on record wait, and the others cannot be asked */
};

/* One side of a dispute. */
struct party {
    const struct member *member;
    struct entry entry; /* its own view, where it has one */
};

typedef VEC(struct party) party_list;

struct dispute {
    enum dispute_kind kind;
    const struct meeting *meeting;
    struct entry entry; /* what the many did */
    party_list many, odd;
    uint64_t waited_ns; /* at least; zero if the odd ones had left for good */
    bool secondary;     /* it follows from another */
    bool told;
};

typedef VEC(struct dispute) dispute_list;

void disputes_find(const struct meeting *meeting, dispute_list *disputes);
/* Marks those of one attempt that only follow from others. True if the rest wait in a circle. */
bool disputes_mark_secondary(dispute_list *disputes, size_t attempt);
void disputes_finish(dispute_list *disputes);
