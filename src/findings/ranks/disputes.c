#include "findings/ranks/disputes.h"

enum {
    LEAST_WAIT = 1000000000,
    USUAL_TIMES = 4, /* a wait must also be this many times a usual collective */
};

static uint64_t sequence_of(const struct entry *entry)
{
    return entry->collective.sequence;
}

static uint64_t patience(const struct meeting *meeting)
{
    uint64_t usual = meeting->gpu_ops ? meeting->gpu_ns / meeting->gpu_ops : 0;
    return USUAL_TIMES * usual > LEAST_WAIT ? USUAL_TIMES * usual : LEAST_WAIT;
}

static uint64_t waited_by(const struct party *party)
{
    return participant_lived_after(party->member->participant, party->entry.time);
}

static uint64_t longest_wait(const party_list *parties)
{
    uint64_t longest = 0;
    VEC_EACH(party, parties)
        longest = waited_by(party) > longest ? waited_by(party) : longest;
    return longest;
}

static void drop(struct dispute *dispute)
{
    VEC_FINISH(&dispute->many);
    VEC_FINISH(&dispute->odd);
}

static bool has_left_for_good(const struct member *member)
{
    return member->participant->process->end == END_CLEAN &&
           !participant_has_holes(member->participant);
}

/* In any job that is running or was killed, some rank is ahead. That is a dispute only if those
 * behind have exited, or those ahead have waited long. Each party's entry is its last. */
static void add_if_stalled(struct dispute dispute, dispute_list *disputes)
{
    uint64_t limit = patience(dispute.meeting), waited = longest_wait(&dispute.many);
    bool left = false;
    VEC_EACH(party, &dispute.odd)
        left |= has_left_for_good(party->member);
    /* A host that never synchronises goes on entering collectives while it is waiting. */
    if (dispute.waited_ns > waited && longest_wait(&dispute.odd) >= limit)
        waited = dispute.waited_ns;
    dispute.waited_ns = waited >= limit ? waited : 0;
    if (dispute.many.count && dispute.odd.count && (left || dispute.waited_ns))
        VEC_PUSH(disputes, dispute);
    else
        drop(&dispute);
}

static uint64_t arguments_of(const struct party *party)
{
    return shape_of(&party->entry.collective);
}

static uint64_t history_of(const struct party *party)
{
    return party->member->digest_error;
}

/* Moves all but the largest class from `many` to `odd`. Of equals, the lowest rank's stays. */
static void single_out_minority(struct dispute *dispute, uint64_t (*class_of)(const struct party *))
{
    struct map sizes = {0};
    VEC_EACH(party, &dispute->many)
        map_put(&sizes, class_of(party), map_get(&sizes, class_of(party)) + 1);
    uint64_t majority = 0, most = 0;
    VEC_EACH(party, &dispute->many) {
        if (map_get(&sizes, class_of(party)) > most) {
            majority = class_of(party);
            most = map_get(&sizes, majority);
        }
    }
    map_finish(&sizes);
    size_t kept = 0;
    VEC_EACH(party, &dispute->many) {
        if (class_of(party) == majority)
            dispute->many.items[kept++] = *party;
        else
            VEC_PUSH(&dispute->odd, *party);
    }
    dispute->many.count = kept;
}

static bool add_if_disputed(struct dispute *dispute, dispute_list *disputes)
{
    if (dispute->odd.count)
        VEC_PUSH(disputes, *dispute);
    else
        drop(dispute);
    return dispute->odd.count;
}

static bool find_other_arguments(const struct meeting *meeting, dispute_list *disputes)
{
    uint64_t sequence = sequence_of(&meeting->expected);
    struct dispute dispute = {DISPUTE_OTHER_ARGUMENTS, meeting};
    VEC_EACH(each, &meeting->members) {
        const struct member *member = *each;
        if (sequence && sequence_of(&member->difference) == sequence)
            VEC_PUSH(&dispute.many, (struct party){member, member->difference});
        else if (sequence && sequence_of(&member->collectives.last) >= sequence)
            VEC_PUSH(&dispute.many, (struct party){member, meeting->expected});
    }
    single_out_minority(&dispute, arguments_of);
    if (dispute.many.count)
        dispute.entry = dispute.many.items[0].entry;
    return add_if_disputed(&dispute, disputes);
}

static bool find_earlier_arguments(const struct meeting *meeting, dispute_list *disputes)
{
    struct dispute dispute = {DISPUTE_EARLIER_ARGUMENTS, meeting};
    VEC_EACH(member, &meeting->members) {
        VEC_PUSH(&dispute.many, (struct party){*member});
        if ((*member)->differs_before > dispute.entry.collective.sequence)
            dispute.entry.collective.sequence = (*member)->differs_before;
    }
    single_out_minority(&dispute, history_of);
    return add_if_disputed(&dispute, disputes);
}

static void find_not_entered(const struct meeting *meeting, dispute_list *disputes)
{
    struct dispute dispute = {DISPUTE_NOT_ENTERED, meeting, meeting->first_short};
    dispute.entry.collective.sequence = meeting->fewest + 1;
    VEC_EACH(member, &meeting->members) {
        struct party party = {*member, (*member)->collectives.last};
        if (sequence_of(&party.entry) > meeting->fewest)
            VEC_PUSH(&dispute.many, party);
        else if (member_count_is_known(*member))
            VEC_PUSH(&dispute.odd, party);
    }
    if (meeting->first_short_author)
        dispute.waited_ns = waited_by(&(struct party){meeting->first_short_author, dispute.entry});
    add_if_stalled(dispute, disputes);
}

static void find_not_replayed(const struct meeting *meeting, dispute_list *disputes)
{
    uint64_t fewest = UINT64_MAX;
    VEC_EACH(member, &meeting->members)
        if (member_has_every_call(*member) && (*member)->replays.seen < fewest)
            fewest = (*member)->replays.seen;
    struct dispute dispute = {DISPUTE_NOT_REPLAYED, meeting};
    VEC_EACH(member, &meeting->members)
        if (member_has_every_call(*member))
            VEC_PUSH((*member)->replays.seen > fewest ? &dispute.many : &dispute.odd,
                     (struct party){*member, (*member)->replays.last});
    if (dispute.many.count)
        dispute.entry = dispute.many.items[0].entry;
    dispute.entry.collective.sequence = fewest + 1;
    add_if_stalled(dispute, disputes);
}

static void find_in_lane(const struct meeting *meeting, const struct lane *lane,
                         dispute_list *disputes)
{
    struct party sender = {meeting_member(meeting, lane->from), lane->sends.last},
                 receiver = {meeting_member(meeting, lane->to), lane->receives.last};
    bool sender_leads = sequence_of(&sender.entry) >= sequence_of(&receiver.entry);
    struct party ahead = sender_leads ? sender : receiver,
                 behind = sender_leads ? receiver : sender;
    if (!ahead.member || !behind.member ||
        (!sequence_of(&behind.entry) && behind.member->participant->process->rotated))
        return;
    struct dispute dispute = {DISPUTE_NOT_ENTERED, meeting, ahead.entry};
    VEC_PUSH(&dispute.many, ahead);
    VEC_PUSH(&dispute.odd, behind);
    if (sequence_of(&ahead.entry) > sequence_of(&behind.entry)) {
        add_if_stalled(dispute, disputes);
        return;
    }
    dispute.kind = ahead.entry.collective.bytes != behind.entry.collective.bytes
                       ? DISPUTE_OTHER_ARGUMENTS
                       : DISPUTE_EARLIER_ARGUMENTS;
    VEC_PUSH(disputes, dispute);
}

static bool has_every_gpu_record(const struct participant *participant)
{
    const struct process *process = participant->process;
    VEC_EACH(note, &process->notes)
        if (note->topic == NOTE_GPU_RECORDS || note->topic == NOTE_STEPPED_DOWN)
            return false;
    return process->level == LEVEL_FULL && !process->gaps.count &&
           !participant_has_holes(participant);
}

/* The NCCL call that the member is stuck in, or its last launch if that was not seen to end. */
static bool is_stuck(const struct member *member, struct entry *entry)
{
    const struct linked_call *last = &member->participant->whereabouts;
    if (last->call.unfinished && last->call.flags & CALL_NCCL &&
        last->call.object == member->meeting->id) {
        *entry = (struct entry){last->call.collective, last->attribution.source, last->call.start};
        return true;
    }
    *entry = member->last_launch;
    return member->launched > member->ended && has_every_gpu_record(member->participant) &&
           member->participant->process->end != END_CLEAN;
}

static void find_unrecorded_rank(const struct meeting *meeting, dispute_list *disputes)
{
    struct dispute dispute = {DISPUTE_UNRECORDED, meeting};
    VEC_EACH(member, &meeting->members)
        if (is_stuck(*member, &dispute.entry))
            VEC_PUSH(&dispute.many, (struct party){*member, dispute.entry});
    dispute.waited_ns = longest_wait(&dispute.many);
    if (dispute.many.count == meeting->members.count && dispute.waited_ns >= patience(meeting))
        VEC_PUSH(disputes, dispute);
    else
        drop(&dispute);
}

/* Once ranks have disagreed, their numbers no longer name the same collectives. */
void disputes_find(const struct meeting *meeting, dispute_list *disputes)
{
    size_t before = disputes->count;
    if (find_earlier_arguments(meeting, disputes) || find_other_arguments(meeting, disputes))
        return;
    find_not_entered(meeting, disputes);
    if (disputes->count == before)
        find_not_replayed(meeting, disputes);
    MAP_EACH(lane, &meeting->lanes)
        find_in_lane(meeting, map_entry_pointer(lane), disputes);
    if (disputes->count == before && meeting->members.count < meeting->size)
        find_unrecorded_rank(meeting, disputes);
}

static bool is_stall(const struct dispute *dispute)
{
    return dispute->kind == DISPUTE_NOT_ENTERED || dispute->kind == DISPUTE_NOT_REPLAYED;
}

static void add_parties(struct map *set, const party_list *parties)
{
    VEC_EACH(party, parties)
        map_put(set, (uintptr_t)party->member->participant, true);
}

static size_t count_among(const struct map *set, const party_list *parties)
{
    size_t count = 0;
    VEC_EACH(party, parties)
        count += map_get(set, (uintptr_t)party->member->participant);
    return count;
}

/* Takes away the disputes whose waiters hold nobody else up, until only circles are left. */
static void keep_circles(dispute_list *disputes, size_t attempt)
{
    for (bool changed = true; changed;) {
        struct map awaited = {0};
        changed = false;
        VEC_EACH(dispute, disputes)
            if (dispute->meeting->attempt == attempt && !dispute->secondary)
                add_parties(&awaited, &dispute->odd);
        VEC_EACH(dispute, disputes)
            if (dispute->meeting->attempt == attempt && !dispute->secondary &&
                !count_among(&awaited, &dispute->many))
                changed = dispute->secondary = true;
        map_finish(&awaited);
    }
}

/* A rank that is itself waiting for another is excused. */
static bool has_cause_of_its_own(const struct map *held_up, const struct dispute *dispute)
{
    return !is_stall(dispute) || count_among(held_up, &dispute->odd) < dispute->odd.count;
}

bool disputes_mark_secondary(dispute_list *disputes, size_t attempt)
{
    struct map held_up = {0};
    bool has_cause = false;
    VEC_EACH(dispute, disputes) {
        add_parties(&held_up, &dispute->many);
        if (!is_stall(dispute))
            add_parties(&held_up, &dispute->odd);
    }
    VEC_EACH(dispute, disputes)
        has_cause |=
            dispute->meeting->attempt == attempt && has_cause_of_its_own(&held_up, dispute);
    VEC_EACH(dispute, disputes)
        if (dispute->meeting->attempt == attempt)
            dispute->secondary = has_cause && !has_cause_of_its_own(&held_up, dispute);
    map_finish(&held_up);
    if (!has_cause)
        keep_circles(disputes, attempt);
    return !has_cause;
}

void disputes_finish(dispute_list *disputes)
{
    VEC_EACH(dispute, disputes)
        drop(dispute);
    VEC_FINISH(disputes);
}
