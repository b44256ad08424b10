/* Rendezvous between ranks through counters in POSIX shared memory. Every counter is raised with
 * release and read with acquire, so that what a rank wrote before a step is seen with it. */
#include "meeting.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SPLITS_IN_FLIGHT = 16
};

struct seat {
    _Atomic uint64_t collectives, splits;
    struct split_choice choices[SPLITS_IN_FLIGHT];
    /* Two suffice, as no rank gets more than one collective ahead of another. */
    char payloads[2][MEETING_PAYLOAD_BYTES];
};

/* After the seats come the counts of sends and of receives for each ordered pair of ranks. */
struct room {
    _Atomic uint64_t joined;
    struct seat seats[];
};

struct name {
    char text[48];
};

static struct name name_of(const struct meeting *meeting)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "/simgpu-nccl-%016" PRIx64, meeting->id);
    return name;
}

static size_t room_bytes(size_t size)
{
    return sizeof(struct room) + size * sizeof(struct seat) + 2 * size * size * sizeof(uint64_t);
}

static uint64_t advance(_Atomic uint64_t *counter)
{
    return atomic_fetch_add_explicit(counter, 1, memory_order_release) + 1;
}

static uint64_t current(_Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_acquire);
}

bool meeting_join(struct meeting *meeting)
{
    int file = shm_open(name_of(meeting).text, O_RDWR | O_CREAT, 0600);
    if (file < 0)
        return false;
    size_t bytes = room_bytes(meeting->size);
    void *memory = MAP_FAILED;
    if (ftruncate(file, (off_t)bytes) == 0)
        memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (memory == MAP_FAILED)
        return false;
    meeting->room = memory;
    /* Once all are in, the name is not needed, and a killed job leaves nothing behind. */
    if (advance(&meeting->room->joined) == (uint64_t)meeting->size)
        shm_unlink(name_of(meeting).text);
    return true;
}

bool meeting_is_full(const struct meeting *meeting)
{
    return current(&meeting->room->joined) >= (uint64_t)meeting->size;
}

void meeting_leave(struct meeting *meeting)
{
    if (!meeting->room)
        return;
    if (!meeting_is_full(meeting))
        shm_unlink(name_of(meeting).text);
    munmap(meeting->room, room_bytes(meeting->size));
    meeting->room = NULL;
}

uint64_t meeting_enter(struct meeting *meeting, const void *payload, size_t bytes)
{
    struct seat *seat = &meeting->room->seats[meeting->rank];
    if (bytes)
        memcpy(seat->payloads[(current(&seat->collectives) + 1) % 2], payload, bytes);
    return advance(&seat->collectives);
}

bool meeting_all_entered(const struct meeting *meeting, uint64_t ticket)
{
    for (int rank = 0; rank < meeting->size; rank++)
        if (current(&meeting->room->seats[rank].collectives) < ticket)
            return false;
    return true;
}

const void *meeting_payload(const struct meeting *meeting, int rank, uint64_t ticket)
{
    return meeting->room->seats[rank].payloads[ticket % 2];
}

static _Atomic uint64_t *posts(const struct meeting *meeting, int rank, int peer, bool sending)
{
    _Atomic uint64_t *counts = (void *)&meeting->room->seats[meeting->size];
    return &counts[2 * (rank * meeting->size + peer) + sending];
}

uint64_t meeting_post(struct meeting *meeting, int peer, bool sending)
{
    return advance(posts(meeting, meeting->rank, peer, sending));
}

bool meeting_matched(const struct meeting *meeting, int peer, bool sending, uint64_t ticket)
{
    return current(posts(meeting, peer, meeting->rank, !sending)) >= ticket;
}

static struct split_choice *choice_of(const struct meeting *meeting, int rank, uint64_t ticket)
{
    return &meeting->room->seats[rank].choices[ticket % SPLITS_IN_FLIGHT];
}

uint64_t meeting_propose_split(struct meeting *meeting, struct split_choice choice)
{
    _Atomic uint64_t *splits = &meeting->room->seats[meeting->rank].splits;
    *choice_of(meeting, meeting->rank, current(splits) + 1) = choice;
    return advance(splits);
}

bool meeting_all_proposed(const struct meeting *meeting, uint64_t ticket)
{
    for (int rank = 0; rank < meeting->size; rank++)
        if (current(&meeting->room->seats[rank].splits) < ticket)
            return false;
    return true;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

struct meeting meeting_split(const struct meeting *meeting, uint64_t ticket)
{
    struct split_choice own = *choice_of(meeting, meeting->rank, ticket);
    struct meeting child = {.id = mix(mix(meeting->id, ticket), (uint32_t)own.color)};
    for (int rank = 0; rank < meeting->size; rank++) {
        struct split_choice other = *choice_of(meeting, rank, ticket);
        if (other.color != own.color)
            continue;
        child.size++;
        child.rank += other.key < own.key || (other.key == own.key && rank < meeting->rank);
    }
    return child;
}
