/* The process's rings. A thread claims one for life, and a later thread inherits it. */
#pragma once

#include "format/ring.h"
#include "recorder/clock.h"

struct channel {
    struct ring_producer producer;
    bool dropping;     /* the last wait for room was in vain */
    void *owner_state; /* whatever the claimant keeps with it */

    /* The writer reads these, so they keep off the producer's cache line. */
    _Alignas(64) struct ring_header *ring;
    struct channel *next;
    bool has_file;
    _Atomic bool claimed;
};

/* `wake_consumer` is called when a ring is full. */
void channels_init(void (*wake_consumer)(void));
/* A free channel, else a new one. NULL if there is no memory. */
struct channel *channel_claim(void);
void channel_release(struct channel *channel);
/* Channels are never removed, so the list can be walked at any time. */
struct channel *channels_first(void);
void channels_remove_files(void);

bool channel_send_when_full(struct channel *channel, uint64_t time, const struct record *record);

/* `time` is the present, or when the record's event ended. False if the record was dropped. */
static inline bool channel_send(struct channel *channel, uint64_t time, const struct record *record)
{
    if (!ring_push(&channel->producer, time, record))
        return channel_send_when_full(channel, time, record);
    channel->dropping = false;
    return true;
}
