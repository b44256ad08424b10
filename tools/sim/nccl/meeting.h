/* The shared memory in which the ranks of one communicator wait for each other. Nothing here
 * blocks: a rank announces a step, gets a ticket for it, and polls. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The most data that a rank can hand to the others in one collective. */
enum {
    MEETING_PAYLOAD_BYTES = 64 << 10
};

struct meeting {
    uint64_t id;
    int rank, size;
    struct room *room; /* NULL until joined */
};

struct split_choice {
    int color, key;
};

bool meeting_join(struct meeting *meeting);
bool meeting_is_full(const struct meeting *meeting);
void meeting_leave(struct meeting *meeting);

/* Enters this rank's next collective. Payloads stay readable until this rank enters another. */
uint64_t meeting_enter(struct meeting *meeting, const void *payload, size_t bytes);
bool meeting_all_entered(const struct meeting *meeting, uint64_t ticket);
const void *meeting_payload(const struct meeting *meeting, int rank, uint64_t ticket);

/* Posts a send to `peer` or a receive from it, which its peer's opposite must match. */
uint64_t meeting_post(struct meeting *meeting, int peer, bool sending);
bool meeting_matched(const struct meeting *meeting, int peer, bool sending, uint64_t ticket);

uint64_t meeting_propose_split(struct meeting *meeting, struct split_choice choice);
bool meeting_all_proposed(const struct meeting *meeting, uint64_t ticket);
/* This rank's place in the communicator that the split gives it. */
struct meeting meeting_split(const struct meeting *meeting, uint64_t ticket);
