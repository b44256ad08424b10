/* collective-mismatch: puts each dispute between ranks into words, causes before their effects. */
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "findings/ranks/disputes.h"
#include "findings/ranks/job.h"
#include "findings/ranks/unrecorded.h"
#include "findings/wording.h"

enum {
    MAX_GROUPS = 4 /* of ranks with something different to say, on one side of a dispute */
};

struct writer {
    struct pool *pool;
    const struct dispute *dispute;
    struct finding finding;
};

/* What one rank has to say. Ranks that say the same at the same line say it together. */
typedef struct evidence testimony(const struct writer *writer, const struct party *party);

static const char *say_parties(struct pool *pool, const party_list *parties)
{
    rank_list ranks = {0};
    VEC_EACH(party, parties)
        VEC_PUSH(&ranks, member_number(party->member));
    const char *said = say_ranks(pool, &ranks);
    VEC_FINISH(&ranks);
    return said;
}

static void add_testimony(struct writer *writer, const party_list *parties, testimony *testify)
{
    party_list left = {0};
    VEC_EACH(party, parties)
        VEC_PUSH(&left, *party);
    for (size_t group = 0; left.count && group < MAX_GROUPS; group++) {
        struct evidence said = testify(writer, left.items);
        party_list alike = {0};
        size_t kept = 0;
        VEC_EACH(party, &left) {
            struct evidence own = testify(writer, party);
            if (own.source == said.source && text_equal(own.text, said.text))
                VEC_PUSH(&alike, *party);
            else
                left.items[kept++] = *party;
        }
        left.count = kept;
        finding_add_evidence(
            &writer->finding, said.source,
            pool_printf(writer->pool, "%s: %s", say_parties(writer->pool, &alike), said.text));
        VEC_FINISH(&alike);
    }
    if (left.count)
        finding_add_evidence(
            &writer->finding, NULL,
            pool_printf(writer->pool, "%s: elsewhere", say_parties(writer->pool, &left)));
    VEC_FINISH(&left);
}

/* "all_reduce (sum) of 1,024 float32" */
static const char *say_arguments(struct pool *pool, const struct collective *collective)
{
    const char *reduction = collective_reduces(collective)
                                ? pool_printf(pool, " (%s)", collective_reduction_name(collective))
                                : "";
    const char *root = collective_has_root(collective)
                           ? pool_printf(pool, " with root %" PRIu32, collective->peer)
                           : "";
    return pool_printf(pool, "%s%s of %s %s%s", collective_function_name(collective), reduction,
                       count_text(collective->count).text, collective_type_name(collective), root);
}

/* "collective 7", or "transfer 7" between two ranks */
static const char *say_number(struct pool *pool, const struct collective *collective)
{
    return pool_printf(pool, "%s %s",
                       collective_is_transfer(collective) ? "transfer" : "collective",
                       count_text(collective->sequence).text);
}

static const char *say_operation(struct pool *pool, const struct collective *collective)
{
    return collective->function ? pool_printf(pool, "%s, %s", say_number(pool, collective),
                                              say_arguments(pool, collective))
                                : say_number(pool, collective);
}

/* A library's own thread has no line of the user's. */
static struct evidence placed(const struct writer *writer, const struct party *party,
                              const struct source *source, const char *text)
{
    const struct source *last = party->member->participant->whereabouts.attribution.source;
    if (source || !last)
        return (struct evidence){text, source};
    return (struct evidence){
        pool_printf(writer->pool, "%s from outside your code, and was last seen", text), last};
}

static struct evidence its_arguments(const struct writer *writer, const struct party *party)
{
    return placed(writer, party, party->entry.source,
                  say_arguments(writer->pool, &party->entry.collective));
}

static struct evidence its_entry(const struct writer *writer, const struct party *party)
{
    const struct entry *disputed = &writer->dispute->entry;
    uint64_t further = party->entry.collective.sequence - disputed->collective.sequence;
    if (!further)
        return placed(writer, party, party->entry.source, "entered it");
    return placed(writer, party, disputed->source,
                  pool_printf(writer->pool, "entered it and %s more", count_text(further).text));
}

static struct evidence its_whereabouts(const struct writer *writer, const struct party *party)
{
    const struct participant *participant = party->member->participant;
    const char *doubt = participant_has_holes(participant) ? " (some records are lost)" : "";
    return (struct evidence){
        pool_printf(writer->pool, "%s%s", say_whereabouts(writer->pool, participant), doubt),
        participant->whereabouts.attribution.source};
}

static bool is_whole(const struct member *member)
{
    return series_is_whole(&member->collectives);
}

/* After a skip the numbers go on matching for as long as the arguments do, so the collective in
 * dispute need not be the one that was skipped. Counting by line finds that one. */
static void add_skipped_line(struct writer *writer)
{
    const struct member *odd = writer->dispute->odd.items[0].member,
                        *other = writer->dispute->many.items[0].member;
    const struct source *skipped = NULL;
    size_t lines = 0;
    MAP_EACH(line, &other->lines) {
        uint64_t own = map_get(&odd->lines, line->key);
        if (line->key && own < line->value) {
            skipped = (const struct source *)(uintptr_t)line->key;
            lines++;
        }
    }
    if (lines != 1 || !is_whole(odd) || !is_whole(other) ||
        skipped == writer->dispute->entry.source)
        return;
    finding_add_evidence(
        &writer->finding, skipped,
        pool_printf(writer->pool, "rank %" PRIu64 " made %s here, and rank %" PRIu64 " made %s",
                    member_number(odd),
                    say_count(writer->pool, map_get(&odd->lines, (uintptr_t)skipped), "collective"),
                    member_number(other),
                    count_text(map_get(&other->lines, (uintptr_t)skipped)).text));
}

static const char *say_wait(const struct writer *writer)
{
    const struct dispute *dispute = writer->dispute;
    const char *many = say_parties(writer->pool, &dispute->many);
    return dispute->waited_ns ? pool_printf(writer->pool, "%s waited for at least %s", many,
                                            duration_text(dispute->waited_ns).text)
                              : pool_printf(writer->pool, "%s did", many);
}

static void write_arguments(struct writer *writer, const char *many)
{
    const struct dispute *dispute = writer->dispute;
    const struct collective *expected = &dispute->entry.collective;
    const struct collective *first = &dispute->odd.items[0].entry.collective;
    party_list alike = {0}, others = {0};
    bool others_agree = true;
    VEC_EACH(party, &dispute->odd) {
        party_list *side = shape_of(&party->entry.collective) == shape_of(first) ? &alike : &others;
        VEC_PUSH(side, *party);
    }
    VEC_EACH(party, &others)
        others_agree &=
            shape_of(&party->entry.collective) == shape_of(&others.items->entry.collective);
    struct pool *pool = writer->pool;
    const char *rest =
        !others.count
            ? ""
            : pool_printf(pool, " and %s as %s", say_parties(pool, &others),
                          others_agree ? say_arguments(pool, &others.items->entry.collective)
                                       : "yet others");
    writer->finding.message =
        pool_printf(pool, "%s entered %s as %s%s, but %s as %s", say_parties(pool, &alike),
                    say_number(pool, expected), say_arguments(pool, first), rest, many,
                    say_arguments(pool, expected));
    VEC_FINISH(&alike);
    VEC_FINISH(&others);
    writer->finding.advice = "NCCL pairs calls by their order alone, and hangs or corrupts data if "
                             "they differ. Look for a shape or a branch that depends on the rank.";
    add_testimony(writer, &dispute->many, its_arguments);
    add_testimony(writer, &dispute->odd, its_arguments);
}

static void write_stall(struct writer *writer, const char *odd)
{
    const struct dispute *dispute = writer->dispute;
    const struct collective *collective = &dispute->entry.collective;
    const char *omission =
        dispute->kind == DISPUTE_NOT_REPLAYED
            ? pool_printf(writer->pool, "launched replay %s of the graphs that hold collectives",
                          count_text(collective->sequence).text)
            : pool_printf(writer->pool, "%s %s",
                          collective_is_transfer(collective) ? "matched" : "entered",
                          say_operation(writer->pool, collective));
    const struct participant *absent = dispute->odd.items[0].member->participant;
    const char *verb = absent->process->end != END_RUNNING ? "never"
                       : dispute->odd.count > 1            ? "have not"
                                                           : "has not";
    writer->finding.message =
        pool_printf(writer->pool, "%s %s %s; %s", odd, verb, omission, say_wait(writer));
    writer->finding.advice = "Every rank must make the same calls in the same order. Look for a "
                             "branch, an exception or a shorter input on the rank that is missing.";
    writer->finding.stack = absent->whereabouts.call.context;
    add_testimony(writer, &dispute->many, its_entry);
    add_testimony(writer, &dispute->odd, its_whereabouts);
}

static struct evidence its_wait(const struct writer *writer, const struct party *party)
{
    return placed(writer, party, party->entry.source, "entered it");
}

static void write_unrecorded(struct writer *writer, const struct job *job)
{
    const struct dispute *dispute = writer->dispute;
    const struct collective *collective = &dispute->entry.collective;
    const char *call = dispute->many.items[0].member->participant->whereabouts.call.api;
    writer->finding.severity = SEVERITY_WARNING;
    writer->finding.message = pool_printf(
        writer->pool, "%s, and %s in %s", say_absent_members(job, dispute->meeting),
        say_wait(writer), collective->function ? say_operation(writer->pool, collective) : call);
    writer->finding.advice = "The recorded ranks agree with each other, so look at the others.";
    add_testimony(writer, &dispute->many, its_wait);
}

static struct finding describe(const struct job *job, const struct dispute *dispute)
{
    struct pool *pool = job->pool;
    struct writer writer = {
        pool, dispute, {"collective-mismatch", SEVERITY_ERROR, .time_ns = dispute->waited_ns}};
    const char *many = say_parties(pool, &dispute->many);
    const char *odd = dispute->odd.count ? say_parties(pool, &dispute->odd) : "";
    if (dispute->kind == DISPUTE_OTHER_ARGUMENTS)
        write_arguments(&writer, many);
    else if (dispute->kind == DISPUTE_EARLIER_ARGUMENTS)
        writer.finding.message =
            pool_printf(pool, "%s passed another kind, type or size than %s somewhere before %s",
                        odd, many, say_number(pool, &dispute->entry.collective));
    else if (dispute->kind == DISPUTE_UNRECORDED)
        write_unrecorded(&writer, job);
    else
        write_stall(&writer, odd);

    if (dispute->odd.count && !collective_is_transfer(&dispute->entry.collective))
        add_skipped_line(&writer);
    writer.finding.message =
        pool_printf(pool, "%s%s", writer.finding.message, say_attempt(pool, dispute->meeting));
    finding_add_evidence(&writer.finding, NULL,
                         pool_printf(pool, "communicator %016" PRIx64 " has %s",
                                     dispute->meeting->id, say_members(pool, dispute->meeting)));
    return writer.finding;
}

/* Consumes the list, which may be empty. */
static void add_remark(struct pool *pool, struct finding *finding, party_list *parties,
                       const char *remark)
{
    if (parties->count)
        finding_add_evidence(finding, NULL,
                             pool_printf(pool, "%s: %s", say_parties(pool, parties), remark));
    VEC_FINISH(parties);
}

static uint64_t fault_of(const struct dispute *dispute)
{
    uint64_t parts[] = {dispute->kind, (uintptr_t)dispute->entry.source,
                        dispute->entry.collective.function};
    return hash_bytes(parts, sizeof parts);
}

static bool has_same_culprits(const struct dispute *a, const struct dispute *b)
{
    size_t shared = 0;
    VEC_EACH(one, &a->odd)
        VEC_EACH(other, &b->odd)
            shared += one->member->participant == other->member->participant;
    return shared && shared == b->odd.count;
}

/* One fault in the program shows in many of a mesh's communicators, and so does one stuck rank. */
static void add_repeats(struct pool *pool, dispute_list *disputes, struct dispute *told,
                        struct finding *finding)
{
    party_list also_odd = {0}, also_waiting = {0};
    told->told = true;
    VEC_EACH(dispute, disputes) {
        if (dispute->told || dispute->secondary ||
            dispute->meeting->attempt != told->meeting->attempt)
            continue;
        bool same_culprits = has_same_culprits(told, dispute);
        dispute->told = same_culprits || fault_of(dispute) == fault_of(told);
        if (dispute->told)
            VEC_EACH(party, same_culprits || !dispute->odd.count ? &dispute->many : &dispute->odd)
                VEC_PUSH(same_culprits ? &also_waiting : &also_odd, *party);
    }
    add_remark(pool, finding, &also_odd, "the same, in other communicators or with other peers");
    add_remark(pool, finding, &also_waiting, "held up by the same ranks in other operations");
}

static void add_effects(struct pool *pool, const dispute_list *disputes, size_t attempt,
                        struct finding *finding)
{
    party_list waiting = {0};
    VEC_EACH(dispute, disputes)
        if (dispute->secondary && dispute->meeting->attempt == attempt)
            VEC_EACH(party, &dispute->many)
                VEC_PUSH(&waiting, *party);
    add_remark(pool, finding, &waiting, "waiting in turn, for ranks that are held up");
}

static void tell_attempt(struct job *job, dispute_list *disputes, size_t attempt,
                         finding_list *findings)
{
    bool circular = disputes_mark_secondary(disputes, attempt), first = true;
    VEC_EACH(dispute, disputes) {
        if (dispute->secondary || dispute->meeting->attempt != attempt)
            continue;
        VEC_EACH(party, &dispute->odd)
            party->member->participant->singled_out = true;
        if (dispute->told)
            continue;
        struct finding finding = describe(job, dispute);
        add_repeats(job->pool, disputes, dispute, &finding);
        if (circular)
            finding_add_evidence(&finding, NULL,
                                 "this is a deadlock: every missing rank is waiting for another");
        if (first)
            add_effects(job->pool, disputes, attempt, &finding);
        first = false;
        VEC_PUSH(findings, finding);
    }
}

/* A rank goes round its communicators, so the one that it used longest ago was due next. */
static int by_due_first(const void *left, const void *right)
{
    const struct dispute *a = left, *b = right;
    if (a->kind != b->kind || !a->odd.count)
        return COMPARE(a->kind, b->kind);
    const struct party *one = a->odd.items, *other = b->odd.items;
    uint64_t rank = member_number(one->member), other_rank = member_number(other->member);
    return rank != other_rank ? COMPARE(rank, other_rank)
                              : COMPARE(one->entry.time, other->entry.time);
}

void find_mismatches(struct job *job, finding_list *findings)
{
    dispute_list disputes = {0};
    size_t attempts = 0;
    VEC_EACH(meeting, &job->meetings)
        disputes_find(*meeting, &disputes);
    VEC_SORT(&disputes, by_due_first);
    VEC_EACH(dispute, &disputes)
        attempts = dispute->meeting->attempt > attempts ? dispute->meeting->attempt : attempts;
    for (size_t attempt = attempts; attempt > 0; attempt--)
        tell_attempt(job, &disputes, attempt, findings);
    disputes_finish(&disputes);
}
