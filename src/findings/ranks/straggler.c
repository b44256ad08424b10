/* straggler: the rank that the others keep waiting for, and what it does differently. */
#include <inttypes.h>

#include "base/memory.h"
#include "findings/ranks/job.h"

enum {
    LEAST_TIMES = 8,
    SHARE_OF_WAITING = 85, /* percent */
    RANKS_PER_SUSPECT = 4,
};

/* The members of one communicator that cause nearly all of its waiting. */
struct accusation {
    const struct meeting *meeting;
    VEC(const struct member *) suspects; /* worst first */
    uint64_t late_ns, times_late;
};

typedef VEC(struct accusation) accusation_list;

static int by_most_late(const void *left, const void *right)
{
    return COMPARE((*(const struct member *const *)right)->late_ns,
                   (*(const struct member *const *)left)->late_ns);
}

/* On a busy host one rank can run at half speed for a while by chance. So a mild delay must last,
 * and a brief one must be gross. */
static bool matters(uint64_t late_ns, uint64_t whole_ns)
{
    static const struct {
        uint64_t least_ns, percent;
    } limits[] = {{250000000, 60}, {2000000000, 10}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (late_ns >= limits[i].least_ns && late_ns >= whole_ns / 100 * limits[i].percent)
            return true;
    return false;
}

static void accuse(const struct meeting *meeting, accusation_list *accusations)
{
    struct accusation accusation = {meeting};
    uint64_t all_ns = 0;
    VEC_EACH(member, &meeting->members) {
        all_ns += (*member)->late_ns;
        if ((*member)->times_late >= LEAST_TIMES)
            VEC_PUSH(&accusation.suspects, *member);
    }
    VEC_SORT(&accusation.suspects, by_most_late);
    size_t count = 0, most = meeting->members.count / RANKS_PER_SUSPECT;
    bool explained = false;
    while (!explained && count < accusation.suspects.count && (!count || count < most)) {
        accusation.late_ns += accusation.suspects.items[count]->late_ns;
        accusation.times_late += accusation.suspects.items[count++]->times_late;
        explained = accusation.late_ns >= all_ns / 100 * SHARE_OF_WAITING;
    }
    accusation.suspects.count = count;
    if (explained && count < meeting->members.count &&
        matters(accusation.late_ns, meeting->compared_ns))
        VEC_PUSH(accusations, accusation);
    else
        VEC_FINISH(&accusation.suspects);
}

static bool is_suspect(const struct accusation *accusation, const struct member *member)
{
    VEC_EACH(suspect, &accusation->suspects)
        if (*suspect == member)
            return true;
    return false;
}

static double time_in_other_communicators(const struct member *member)
{
    return (double)(member->participant->collective_ns - member->gpu_ns);
}

/* A rank that is late here because it was kept waiting elsewhere only passes the delay on. */
static bool has_alibi(const struct accusation *accusation)
{
    const struct meeting *meeting = accusation->meeting;
    const struct member *worst = accusation->suspects.items[0];
    double others = 0;
    VEC_EACH(member, &meeting->members)
        others += is_suspect(accusation, *member) ? 0 : time_in_other_communicators(*member);
    others /= (double)(meeting->members.count - accusation->suspects.count);
    /* Lateness is known for the window, and the other times for all that is on record. */
    double window_share = (double)meeting->compared / (double)worst->ended;
    return (time_in_other_communicators(worst) - others) * window_share >=
           (double)worst->late_ns / 2;
}

static uint64_t gpu_time(const struct habit *habit)
{
    return habit->gpu_ns;
}

/* One long pause is not a habit. */
static uint64_t host_time(const struct habit *habit)
{
    return habit->host_ns - habit->longest_host_ns;
}

struct excess {
    const struct habit *habit;
    uint64_t own_ns, others_ns;
};

static uint64_t mean_of_others(const struct accusation *accusation, const struct source *source,
                               uint64_t (*time_of)(const struct habit *))
{
    uint64_t sum = 0;
    VEC_EACH(member, &accusation->meeting->members) {
        const struct habit *habit =
            map_get_pointer(&(*member)->participant->habits, (uintptr_t)source);
        sum += habit && !is_suspect(accusation, *member) ? time_of(habit) : 0;
    }
    return sum / (accusation->meeting->members.count - accusation->suspects.count);
}

/* The line on which the worst suspect most exceeds the others, if that explains much. */
static struct excess largest_excess(const struct accusation *accusation,
                                    uint64_t (*time_of)(const struct habit *))
{
    const struct member *worst = accusation->suspects.items[0];
    struct excess largest = {NULL, worst->late_ns / 4};
    MAP_EACH(item, &worst->participant->habits) {
        const struct habit *habit = map_entry_pointer(item);
        struct excess own = {habit, time_of(habit),
                             mean_of_others(accusation, habit->source, time_of)};
        if (own.own_ns > own.others_ns &&
            own.own_ns - own.others_ns > largest.own_ns - largest.others_ns)
            largest = own;
    }
    return largest;
}

static void add_differences(struct pool *pool, const struct accusation *accusation,
                            struct finding *finding)
{
    uint64_t rank = member_number(accusation->suspects.items[0]);
    struct excess gpu = largest_excess(accusation, gpu_time),
                  host = largest_excess(accusation, host_time);
    if (gpu.habit)
        finding_add_evidence(
            finding, gpu.habit->source,
            pool_printf(pool, "rank %" PRIu64 " spends %s of GPU time, against %s on other ranks",
                        rank, duration_text(gpu.own_ns).text, duration_text(gpu.others_ns).text));
    if (host.habit)
        finding_add_evidence(
            finding, host.habit->source,
            pool_printf(pool,
                        "rank %" PRIu64 " spends %s outside CUDA, against %s on other ranks, "
                        "before its call",
                        rank, duration_text(host.own_ns).text, duration_text(host.others_ns).text));
    if (host.habit && host.habit->usually_after)
        finding_add_evidence(finding, host.habit->usually_after, "that time begins after its call");
    finding->advice =
        gpu.habit    ? "Compare that rank's input sizes with the others', and its GPU's clocks."
        : host.habit ? "Look between those lines for data loading, logging or garbage collection."
                     : "No one line accounts for it. Check that host's load and its network.";
}

static struct finding describe(struct pool *pool, const struct accusation *accusation)
{
    const struct meeting *meeting = accusation->meeting;
    const char *host = accusation->suspects.items[0]->participant->process->host;
    rank_list ranks = {0};
    VEC_EACH(suspect, &accusation->suspects) {
        VEC_PUSH(&ranks, member_number(*suspect));
        (*suspect)->participant->singled_out = true;
        host = (*suspect)->participant->process->host == host ? host : "";
    }
    struct finding finding = {
        "straggler", SEVERITY_WARNING,
        pool_printf(pool,
                    "%s%s%s came last to %s of %s collectives, and kept the others waiting for %s, "
                    "%s of the time%s",
                    say_ranks(pool, &ranks), *host ? " on " : "", host,
                    count_text(accusation->times_late).text, count_text(meeting->compared).text,
                    duration_text(accusation->late_ns).text,
                    percent_text(accusation->late_ns, meeting->compared_ns).text,
                    say_attempt(pool, meeting)),
        .time_ns = accusation->late_ns};
    VEC_FINISH(&ranks);
    add_differences(pool, accusation, &finding);
    finding_add_evidence(&finding, NULL,
                         pool_printf(pool, "communicator %016" PRIx64 " has %s", meeting->id,
                                     say_members(pool, meeting)));
    return finding;
}

static int by_most_harm(const void *left, const void *right)
{
    return COMPARE(((const struct accusation *)right)->late_ns,
                   ((const struct accusation *)left)->late_ns);
}

void find_stragglers(struct job *job, finding_list *findings)
{
    accusation_list accusations = {0};
    struct map told = {0};
    VEC_EACH(meeting, &job->meetings)
        accuse(*meeting, &accusations);
    VEC_SORT(&accusations, by_most_harm);
    VEC_EACH(accusation, &accusations) {
        if (map_get(&told, (uintptr_t)accusation->suspects.items[0]->participant) ||
            has_alibi(accusation))
            continue;
        VEC_EACH(suspect, &accusation->suspects)
            map_put(&told, (uintptr_t)(*suspect)->participant, true);
        VEC_PUSH(findings, describe(job->pool, accusation));
    }
    VEC_EACH(accusation, &accusations)
        VEC_FINISH(&accusation->suspects);
    VEC_FINISH(&accusations);
    map_finish(&told);
}
