#include "findings/ranks/meeting.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"

enum {
    WINDOW = 2048,
    FIRST_CUSTOM_REDUCTION = 5, /* a rank numbers its own as it likes */
    LEAST_WAIT = 1000000,
    OUTLIERS = 3, /* start-up and a checkpoint are no habit */
};

struct slot {
    struct entry entry;
    const struct member *author;
    uint64_t digest; /* the author's, up to here; zero if it had missed any */
    uint64_t timed;  /* GPU records */
    uint64_t shortest, longest;
    struct member *quickest;
};

typedef VEC(uint64_t) time_list;

struct meeting *meeting_create(const struct communicator *communicator)
{
    struct meeting *meeting = memory_zeroed(sizeof *meeting);
    *meeting = (struct meeting){communicator->id, communicator->parent, communicator->size};
    return meeting;
}

void meeting_destroy(struct meeting *meeting)
{
    VEC_EACH(member, &meeting->members) {
        map_finish(&(*member)->lines);
        free(*member);
    }
    VEC_FINISH(&meeting->members);
    VEC_FINISH(&meeting->window);
    map_finish(&meeting->by_rank);
    map_finish_freeing(&meeting->lanes);
    free(meeting);
}

struct member *meeting_join(struct meeting *meeting, struct participant *participant, uint32_t rank)
{
    struct member *member = memory_zeroed(sizeof *member);
    *member = (struct member){meeting, participant, rank};
    VEC_PUSH(&meeting->members, member);
    map_put_pointer(&meeting->by_rank, rank, member);
    return member;
}

struct member *meeting_member(const struct meeting *meeting, uint32_t rank)
{
    return map_get_pointer(&meeting->by_rank, rank);
}

/* What the ranks must agree on. Data that is only moved may be typed in any way. */
uint64_t shape_of(const struct collective *collective)
{
    if (collective_is_transfer(collective))
        return hash_mix(0, collective->bytes);
    uint64_t shape = hash_mix(hash_mix(collective->function, collective->bytes), collective->peer);
    if (!collective_reduces(collective))
        return shape;
    return hash_mix(hash_mix(shape, collective->data_type),
                    collective->reduction < FIRST_CUSTOM_REDUCTION ? collective->reduction
                                                                   : FIRST_CUSTOM_REDUCTION);
}

static void series_add(struct series *series, const struct entry *entry)
{
    series->seen++;
    series->digest += hash_mix(shape_of(&entry->collective), entry->collective.sequence);
    if (entry->collective.sequence > series->last.collective.sequence)
        series->last = *entry;
}

static void enter_transfer(struct member *member, const struct entry *entry)
{
    struct meeting *meeting = member->meeting;
    bool sends = entry->collective.function == COLLECTIVE_SEND;
    uint32_t from = sends ? member->rank : entry->collective.peer;
    uint32_t to = sends ? entry->collective.peer : member->rank;
    uint64_t key = (uint64_t)from << 32 | to;
    struct lane *lane = map_get_pointer(&meeting->lanes, key);
    if (!lane) {
        lane = memory_zeroed(sizeof *lane);
        *lane = (struct lane){from, to};
        map_put_pointer(&meeting->lanes, key, lane);
    }
    series_add(sends ? &lane->sends : &lane->receives, entry);
}

static struct slot *slot_for(struct meeting *meeting, uint64_t sequence)
{
    size_t place = (sequence - 1) % WINDOW;
    while (meeting->window.count <= place)
        VEC_PUSH(&meeting->window, (struct slot){0});
    return &meeting->window.items[place];
}

static struct slot *find_slot(const struct meeting *meeting, uint64_t sequence)
{
    size_t place = (sequence - 1) % WINDOW;
    struct slot *slot = place < meeting->window.count ? &meeting->window.items[place] : NULL;
    return sequence && slot && slot->entry.collective.sequence == sequence ? slot : NULL;
}

static void compare(struct member *member, const struct entry *entry, const struct slot *slot)
{
    struct meeting *meeting = member->meeting;
    uint64_t sequence = entry->collective.sequence;
    if (member->difference.collective.sequence || member->differs_before)
        return;
    if (shape_of(&entry->collective) != shape_of(&slot->entry.collective)) {
        member->difference = *entry;
        if (!meeting->expected.collective.sequence ||
            sequence < meeting->expected.collective.sequence)
            meeting->expected = slot->entry;
    } else if (slot->digest && series_is_whole(&member->collectives) &&
               slot->digest != member->collectives.digest) {
        member->differs_before = sequence;
        member->digest_error = member->collectives.digest - slot->digest;
    }
}

void member_enter(struct member *member, const struct entry *entry)
{
    struct meeting *meeting = member->meeting;
    uint64_t sequence = entry->collective.sequence, line = (uintptr_t)entry->source;
    if (collective_is_transfer(&entry->collective)) {
        enter_transfer(member, entry);
        return;
    }
    series_add(&member->collectives, entry);
    map_put(&member->lines, line, map_get(&member->lines, line) + 1);
    if (meeting->size == 1)
        return;

    struct slot *slot = slot_for(meeting, sequence);
    uint64_t held = slot->entry.collective.sequence;
    uint64_t digest = series_is_whole(&member->collectives) ? member->collectives.digest : 0;
    if (held == sequence && slot->author != member)
        compare(member, entry, slot);
    else if (held < sequence && (!meeting->window_limit || sequence <= meeting->window_limit))
        *slot = (struct slot){*entry, member, digest};
}

void member_replay(struct member *member, const struct linked_call *launch)
{
    struct entry *last = &member->replays.last;
    last->collective.sequence = ++member->replays.seen;
    last->source = launch->attribution.source;
    last->time = launch->call.start;
}

/* Only in these does every rank wait for every other. */
static bool is_barrier(const struct collective *collective)
{
    return !collective_is_transfer(collective) && !collective_has_root(collective);
}

void member_see_gpu_op(struct member *member, const struct linked_op *linked)
{
    const struct collective *collective = linked->collective;
    uint64_t duration = linked->op->duration;
    member->meeting->gpu_ops++;
    member->meeting->gpu_ns += duration;
    member->gpu_ns += duration;
    member->participant->collective_ns += duration;
    if (linked->op->node || !linked->op->start)
        return;
    member->ended++;
    struct slot *slot = find_slot(member->meeting, collective->sequence);
    if (!slot || !is_barrier(collective) || !collective->operations)
        return;
    if (!slot->timed++ || duration < slot->shortest) {
        slot->shortest = duration;
        slot->quickest = member;
    }
    slot->longest = duration > slot->longest ? duration : slot->longest;
}

/* The window must keep the place where its first member stopped, and what came next. */
void member_leave(struct member *member)
{
    uint64_t last = member->collectives.last.collective.sequence;
    if (!member->meeting->window_limit && member_count_is_known(member))
        member->meeting->window_limit = last + WINDOW / 4;
}

bool member_count_is_known(const struct member *member)
{
    return member->collectives.seen || !member->participant->process->rotated;
}

bool member_has_every_call(const struct member *member)
{
    return !member->participant->process->rotated && !participant_has_holes(member->participant);
}

static void settle_counts(struct meeting *meeting)
{
    meeting->fewest = UINT64_MAX;
    VEC_EACH(member, &meeting->members) {
        uint64_t count = (*member)->collectives.last.collective.sequence;
        if (member_count_is_known(*member) && count < meeting->fewest)
            meeting->fewest = count;
        meeting->most = count > meeting->most ? count : meeting->most;
    }
    meeting->fewest = meeting->fewest < meeting->most ? meeting->fewest : meeting->most;
    const struct slot *slot = find_slot(meeting, meeting->fewest + 1);
    if (slot) {
        meeting->first_short = slot->entry;
        meeting->first_short_author = slot->author;
    }
}

static void settle_lanes(struct meeting *meeting)
{
    struct map disagreeing = {0};
    MAP_EACH(item, &meeting->lanes) {
        struct lane *lane = map_entry_pointer(item);
        uint64_t sent = lane->sends.last.collective.sequence,
                 received = lane->receives.last.collective.sequence;
        bool both_whole = series_is_whole(&lane->sends) && series_is_whole(&lane->receives);
        meeting->transfers += sent > received ? sent : received;
        meeting->unmatched_transfers += sent > received ? sent - received : received - sent;
        if (sent != received || (both_whole && lane->sends.digest != lane->receives.digest) ||
            lane->sends.last.collective.bytes != lane->receives.last.collective.bytes)
            map_put_pointer(&disagreeing, item->key, lane);
        else
            free(lane);
    }
    map_finish(&meeting->lanes);
    meeting->lanes = disagreeing;
}

static int longest_first(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The longest that is no outlier. */
static uint64_t cap_of(time_list *times)
{
    VEC_SORT(times, longest_first);
    return times->count > OUTLIERS ? times->items[OUTLIERS] : 0;
}

/* Consumes the list. */
static uint64_t capped_sum(time_list *times)
{
    uint64_t cap = cap_of(times), sum = 0;
    VEC_EACH(time, times)
        sum += *time < cap ? *time : cap;
    VEC_FINISH(times);
    return sum;
}

static bool is_compared(const struct meeting *meeting, const struct slot *slot)
{
    return slot->timed == meeting->members.count;
}

/* A host that runs ahead enters its collectives long before they are over, so the kernels count
 * if they took longer than the host did. */
static uint64_t length_of_window(const struct meeting *meeting)
{
    time_list gaps = {0}, kernels = {0};
    VEC_EACH(slot, &meeting->window) {
        const struct slot *before = find_slot(meeting, slot->entry.collective.sequence - 1);
        if (before && before->author == slot->author && before->entry.time < slot->entry.time)
            VEC_PUSH(&gaps, slot->entry.time - before->entry.time);
        if (is_compared(meeting, slot))
            VEC_PUSH(&kernels, slot->longest);
    }
    uint64_t on_host = capped_sum(&gaps), on_gpu = capped_sum(&kernels);
    return on_host > on_gpu ? on_host : on_gpu;
}

/* A kernel runs until the last rank's has begun. So the rank with the shortest came last, and the
 * difference is how long it was waited for, whatever the ranks' clocks say. */
static void settle_lateness(struct meeting *meeting)
{
    time_list waits = {0};
    VEC_EACH(slot, &meeting->window)
        if (is_compared(meeting, slot))
            VEC_PUSH(&waits, slot->longest - slot->shortest);
    uint64_t cap = cap_of(&waits);
    meeting->compared = waits.count;
    meeting->compared_ns = length_of_window(meeting);
    VEC_FINISH(&waits);
    VEC_EACH(slot, &meeting->window) {
        uint64_t wait = slot->longest - slot->shortest;
        if (is_compared(meeting, slot) && wait >= LEAST_WAIT) {
            slot->quickest->late_ns += wait < cap ? wait : cap;
            slot->quickest->times_late += wait >= cap / 4;
        }
    }
}

static int by_rank(const void *left, const void *right)
{
    return COMPARE((*(struct member *const *)left)->rank, (*(struct member *const *)right)->rank);
}

void meeting_settle(struct meeting *meeting)
{
    if (meeting->settled)
        return;
    meeting->settled = true;
    VEC_SORT(&meeting->members, by_rank);
    VEC_EACH(member, &meeting->members)
        if ((*member)->participant->attempt > meeting->attempt)
            meeting->attempt = (*member)->participant->attempt;
    settle_counts(meeting);
    settle_lanes(meeting);
    settle_lateness(meeting);
    VEC_FINISH(&meeting->window);
}

uint64_t meeting_matched(const struct meeting *meeting)
{
    uint64_t differing = meeting->expected.collective.sequence;
    VEC_EACH(member, &meeting->members)
        if ((*member)->differs_before)
            return 0;
    return differing ? differing - 1 : meeting->fewest;
}

uint64_t meeting_unmatched(const struct meeting *meeting)
{
    uint64_t fewest_replays = UINT64_MAX, most_replays = 0;
    VEC_EACH(member, &meeting->members) {
        uint64_t replays = (*member)->replays.seen;
        if (member_has_every_call(*member)) {
            fewest_replays = replays < fewest_replays ? replays : fewest_replays;
            most_replays = replays > most_replays ? replays : most_replays;
        }
    }
    return meeting->most - meeting_matched(meeting) + meeting->unmatched_transfers +
           (most_replays ? most_replays - fewest_replays : 0);
}

uint64_t member_number(const struct member *member)
{
    struct member *const *members = member->meeting->members.items;
    const struct process *process = member->participant->process;
    bool shared = member->meeting->members.count > 1 &&
                  members[0]->participant->process->rank == members[1]->participant->process->rank;
    return process->has_rank && !shared ? process->rank : member->rank;
}

const char *say_members(struct pool *pool, const struct meeting *meeting)
{
    rank_list ranks = {0};
    VEC_EACH(member, &meeting->members)
        VEC_PUSH(&ranks, member_number(*member));
    const char *said = say_ranks(pool, &ranks);
    VEC_FINISH(&ranks);
    size_t unrecorded = meeting->size - meeting->members.count;
    return unrecorded ? pool_printf(pool, "%s and %zu not on record", said, unrecorded) : said;
}
