#include "findings/ranks/job.h"

#include <string.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"

enum {
    MOST_GROUPED = 1 << 16
};

typedef VEC(struct member *) member_list;

void job_init(struct job *job, struct pool *pool)
{
    *job = (struct job){.pool = pool};
}

void job_finish(struct job *job)
{
    VEC_EACH(meeting, &job->meetings)
        meeting_destroy(*meeting);
    VEC_EACH(participant, &job->participants)
        participant_destroy(*participant);
    VEC_FINISH(&job->meetings);
    VEC_FINISH(&job->participants);
    traffic_finish(&job->traffic);
    map_finish(&job->meetings_by_id);
}

static struct participant *current(const struct job *job)
{
    return job->participants.items[job->participants.count - 1];
}

/* The processes of one rank come together, oldest first. */
static void count_attempt(struct job *job)
{
    struct participant *newest = current(job);
    newest->attempt = 1;
    for (size_t i = job->participants.count - 1; newest->process->has_rank && i-- > 0;) {
        struct participant *earlier = job->participants.items[i];
        if (earlier->process->rank != newest->process->rank)
            break;
        earlier->attempts += earlier->attempt > 0;
        newest->attempt += earlier->attempt > 0;
    }
    newest->attempts = newest->attempt;
}

/* The first with this ID in which the rank is still free. */
static struct meeting *meeting_for(struct job *job, const struct communicator *communicator)
{
    uint64_t key = hash_mix(communicator->id, communicator->size);
    struct meeting *meeting = map_get_pointer(&job->meetings_by_id, key), *before = NULL;
    for (; meeting && meeting_member(meeting, communicator->rank); meeting = meeting->rerun)
        before = meeting;
    if (meeting)
        return meeting;
    meeting = meeting_create(communicator);
    VEC_PUSH(&job->meetings, meeting);
    if (before)
        before->rerun = meeting;
    else
        map_put_pointer(&job->meetings_by_id, key, meeting);
    return meeting;
}

/* NULL for a communicator that cannot be matched. */
static struct member *member_of(struct job *job, const struct communicator *communicator)
{
    uint64_t key = hash_mix(communicator->id, communicator->rank);
    struct member *member = map_get_pointer(&job->members, key);
    if (member || !communicator->id)
        return member;
    if (!current(job)->attempt)
        count_attempt(job);
    member = meeting_join(meeting_for(job, communicator), current(job), communicator->rank);
    map_put_pointer(&job->members, key, member);
    return member;
}

static void forget_list(struct map *lists, uint64_t key)
{
    member_list *list = map_remove_pointer(lists, key);
    if (list)
        VEC_FINISH(list);
    free(list);
}

static void finish_lists(struct map *lists)
{
    MAP_EACH(item, lists)
        VEC_FINISH((member_list *)map_entry_pointer(item));
    map_finish_freeing(lists);
}

static void add_to_list(struct map *lists, uint64_t key, struct member *member)
{
    member_list *list = map_get_pointer(lists, key);
    if (!list) {
        list = memory_zeroed(sizeof *list);
        map_put_pointer(lists, key, list);
    }
    VEC_EACH(known, list)
        if (*known == member)
            return;
    VEC_PUSH(list, member);
}

static void copy_list(struct job *job, uint64_t graph, const member_list *source)
{
    if (source == map_get_pointer(&job->graphs, graph))
        return;
    forget_list(&job->graphs, graph);
    for (size_t i = 0; source && i < source->count; i++)
        add_to_list(&job->graphs, graph, source->items[i]);
}

/* A hung replay leaves no GPU record, so replays are counted from their launches. */
static void follow_graph(struct job *job, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    const member_list *members = map_get_pointer(&job->graphs, call->object);
    if (call->kind == CALL_CAPTURE_END) {
        copy_list(job, call->object, map_get_pointer(&job->capturing, (uintptr_t)linked->graph));
        forget_list(&job->capturing, (uintptr_t)linked->graph);
    } else if (call->result) {
        return;
    } else if (call->kind >= CALL_GRAPH_CLONE && call->kind <= CALL_GRAPH_UPDATE) {
        copy_list(job, call->object, map_get_pointer(&job->graphs, call->other));
    } else if (call->kind == CALL_GRAPH_DESTROY || call->kind == CALL_GRAPH_EXEC_DESTROY) {
        forget_list(&job->graphs, call->object);
    } else if (call->kind == CALL_GRAPH_LAUNCH && members) {
        VEC_EACH(member, members)
            member_replay(*member, linked);
    }
}

static void enter(struct job *job, const struct grouped_entry *entered)
{
    member_enter(entered->member, &entered->entry);
    /* Sends and receives involve only their two ends, which alone need replay them. */
    if (entered->graph && !collective_is_transfer(&entered->entry.collective))
        add_to_list(&job->capturing, (uintptr_t)entered->graph, entered->member);
}

/* A `thread` of zero stands for all. */
static void end_group(struct job *job, uint64_t thread, bool is_real)
{
    size_t kept = 0;
    VEC_EACH(entered, &job->grouped) {
        if (thread && entered->thread != thread)
            job->grouped.items[kept++] = *entered;
        else if (is_real)
            enter(job, entered);
    }
    job->grouped.count = kept;
}

static void see_collective(struct job *job, const struct linked_call *linked)
{
    const struct call *call = &linked->call;
    struct member *member = member_of(job, call->collective.communicator);
    struct grouped_entry entered = {call->thread,
                                    member,
                                    {call->collective, linked->attribution.source, call->start},
                                    linked->graph};
    bool refused = call->result == NCCL_INVALID_ARGUMENT || call->result == NCCL_INVALID_USAGE;
    if (!member || !call->collective.sequence || (call->kind == CALL_LIBRARY && refused))
        return;
    bool waits = call->kind == CALL_LIBRARY && call->collective.grouped;
    if (!waits || job->grouped.count == MOST_GROUPED)
        end_group(job, call->thread, true);
    if (waits) {
        VEC_PUSH(&job->grouped, entered);
    } else if (call->kind == CALL_LIBRARY) {
        enter(job, &entered);
    } else if (linked->submits) {
        member->launched++;
        member->last_launch = entered.entry;
    }
}

static void on_call(void *self, const struct linked_call *linked)
{
    struct job *job = self;
    if (current(job)->process->has_rank || job->members.count)
        participant_see_call(current(job), linked);
    if (linked->call.collective.communicator)
        see_collective(job, linked);
    else if (job->grouped.count && text_starts_with(linked->call.api, "ncclGroup"))
        end_group(job, linked->call.thread, !text_equal(linked->call.api, "ncclGroupSimulateEnd"));
    else if (linked->graph && job->members.count)
        follow_graph(job, linked);
}

static void on_gpu_op(void *self, const struct linked_op *linked)
{
    struct job *job = self;
    const struct process *process = current(job)->process;
    if (linked->collective) {
        struct member *member = member_of(job, linked->collective->communicator);
        if (member)
            member_see_gpu_op(member, linked);
    } else if (linked->role == KERNEL_OF_NCCL) {
        job->unexplained_kernels += !process->imported && linked->status == LINK_LINKED;
    } else if (linked->role == KERNEL_COMPUTES) {
        participant_see_compute(current(job), linked);
    }
}

static void on_gpu_op_in_view(void *self, const struct linked_op *linked)
{
    struct job *job = self;
    const struct gpu_op *op = linked->op;
    bool may_hide_collectives =
        job->members.count && op->kind == GPU_KERNEL && linked->role == KERNEL_COMPUTES;
    if (op->start && (linked->collective || may_hide_collectives))
        traffic_add(&job->traffic, linked);
}

static void on_begin_process(void *self, const struct process *process)
{
    struct job *job = self;
    struct participant *participant = memory_zeroed(sizeof *participant);
    participant->process = process;
    VEC_PUSH(&job->participants, participant);
    VEC_EACH(communicator, &process->communicators)
        member_of(job, *communicator);
}

static void on_end_process(void *self, const struct process *process)
{
    struct job *job = self;
    end_group(job, 0, true);
    VEC_FINISH(&job->grouped);
    /* The rings may have held some that the head file lacked. */
    VEC_EACH(communicator, &process->communicators)
        member_of(job, *communicator);
    MAP_EACH(item, &job->members) {
        struct member *member = map_entry_pointer(item);
        member_leave(member);
        if (member->meeting->members.count == member->meeting->size)
            meeting_settle(member->meeting);
    }
    map_finish(&job->members);
    finish_lists(&job->capturing);
    finish_lists(&job->graphs);
    traffic_end_process(&job->traffic);
}

struct link_sink job_sink(struct job *job)
{
    return (struct link_sink){
        .self = job,
        .begin_process = on_begin_process,
        .call = on_call,
        .gpu_op = on_gpu_op,
        .end_process = on_end_process,
        .ignores_view = true,
    };
}

struct link_sink job_traffic_sink(struct job *job)
{
    return (struct link_sink){job, .gpu_op = on_gpu_op_in_view};
}

void job_conclude(struct job *job, finding_list *findings)
{
    VEC_EACH(meeting, &job->meetings)
        meeting_settle(*meeting);
    traffic_conclude(&job->traffic);
    find_mismatches(job, findings);
    find_stragglers(job, findings);
    find_unrecorded(job, findings);
}

const char *say_attempt(struct pool *pool, const struct meeting *meeting)
{
    size_t attempts = 0;
    VEC_EACH(member, &meeting->members)
        if ((*member)->participant->attempts > attempts)
            attempts = (*member)->participant->attempts;
    return attempts > 1 ? pool_printf(pool, " (attempt %zu of %zu)", meeting->attempt, attempts)
                        : "";
}
