#include "recorder/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"
#include "format/ring_file.h"
#include "format/support.h"
#include "recorder/identity.h"
#include "recorder/notes.h"
#include "recorder/settings.h"
#include "recorder/shield.h"

enum {
    MAX_WAIT = 50 * MILLISECOND,
    WAIT_STEP = 100 * MICROSECOND,
};

static _Atomic(struct channel *) first_channel;
static _Atomic uint64_t channel_count;
static void (*wake)(bool ring_is_full);

void channels_init(void (*wake_consumer)(bool ring_is_full))
{
    wake = wake_consumer;
}

static void ring_path(char path[PATH_MAX], uint64_t index)
{
    snprintf(path, PATH_MAX, "%.*s%u" RING_FILE_SUFFIX, PATH_MAX - NAME_MAX, identity.ring_prefix,
             (unsigned)index);
}

static struct ring_header *create_shared_ring(uint64_t index)
{
    struct statvfs space;
    if (statvfs(settings.ring_folder, &space) != 0)
        return NULL;
    if ((uint64_t)space.f_bavail * space.f_frsize < settings.ring_size + TMPFS_LEFT_FOR_THE_JOB) {
        errno = ENOSPC;
        return NULL;
    }
    char path[PATH_MAX];
    ring_path(path, index);
    struct shield shield;
    shield_raise(&shield);
    struct ring_header *ring = ring_file_create(path, settings.ring_size, index, identity.folder);
    shield_lower(&shield);
    return ring;
}

static struct ring_header *create_private_ring(uint64_t index)
{
    void *memory = mmap(NULL, RING_DATA_OFFSET + settings.ring_size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return memory == MAP_FAILED ? NULL
                                : ring_init(memory, settings.ring_size, index, identity.folder);
}

static struct channel *create_channel(void)
{
    struct channel *channel = aligned_alloc(_Alignof(struct channel), sizeof *channel);
    if (!channel)
        return NULL;
    /* Relaxed: the count only has to give each ring its own index. */
    uint64_t index = atomic_fetch_add_explicit(&channel_count, 1, memory_order_relaxed);
    *channel = (struct channel){.ring = create_shared_ring(index), .claimed = true};
    channel->has_file = channel->ring != NULL;
    if (!channel->ring) {
        warn(NOTE_RINGS,
             "cannot keep rings in %s (%s), so a kill would lose the last 100 ms of calls; "
             "CUTRAIL_RING_DIR names another tmpfs",
             settings.ring_folder, strerror(errno));
        channel->ring = create_private_ring(index);
    }
    if (!channel->ring) {
        free(channel);
        return NULL;
    }
    ring_producer_init(&channel->producer, channel->ring);

    /* Release: whoever finds the channel in the list finds it complete. */
    channel->next = channels_first();
    while (!atomic_compare_exchange_weak_explicit(&first_channel, &channel->next, channel,
                                                  memory_order_release, memory_order_relaxed)) {
    }
    return channel;
}

struct channel *channel_claim(void)
{
    /* Acquire: the new owner sees the producer's state as the last owner left it. */
    for (struct channel *channel = channels_first(); channel; channel = channel->next)
        if (!atomic_exchange_explicit(&channel->claimed, true, memory_order_acquire))
            return channel;
    return create_channel();
}

void channel_release(struct channel *channel)
{
    ring_set_open_depth(channel->ring, 0);
    /* Release: pairs with the claim. */
    atomic_store_explicit(&channel->claimed, false, memory_order_release);
}

struct channel *channels_first(void)
{
    /* Acquire: pairs with the insertion. */
    return atomic_load_explicit(&first_channel, memory_order_acquire);
}

void channels_remove_files(void)
{
    char path[PATH_MAX];
    for (const struct channel *channel = channels_first(); channel; channel = channel->next) {
        ring_path(path, channel->ring->index);
        if (channel->has_file)
            unlink(path);
    }
}

void channel_check_fill(struct channel *channel)
{
    const struct ring_producer *producer = &channel->producer;
    /* Relaxed: no byte is reused on the strength of this. */
    uint64_t tail = atomic_load_explicit(&producer->ring->tail, memory_order_relaxed);
    channel->next_check = tail + producer->capacity / 2;
    if (channel->next_check <= producer->head) {
        channel->next_check = producer->head + producer->capacity / 8;
        wake(false);
    }
}

/* After one wait in vain the thread drops at full speed, so a stalled disk costs the job one wait
 * and not one per call. */
bool channel_send_when_full(struct channel *channel, uint64_t time, const struct record *record)
{
    if (!channel->dropping) {
        wake(true);
        for (uint64_t deadline = clock_now() + MAX_WAIT; clock_now() < deadline;) {
            clock_sleep(WAIT_STEP);
            if (ring_push(&channel->producer, time, record))
                return true;
        }
        channel->dropping = true;
    }
    /* Relaxed: a count that orders nothing. */
    atomic_fetch_add_explicit(&channel->ring->dropped, 1, memory_order_relaxed);
    return false;
}
