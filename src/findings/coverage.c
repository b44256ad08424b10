/* Findings about the recording itself: what it lacks, and why. */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "findings/detectors.h"
#include "findings/rank_list.h"
#include "findings/wording.h"

enum {
    NOTABLE_SKEW_NS = 1000 * 1000
};

/* A finding that one rank made and others may repeat, with figures of their own. */
struct chorus {
    size_t finding; /* its index */
    const struct process *first;
    const char *message;
    rank_list others;
    bool unanimous;
};

typedef VEC(struct chorus) chorus_list;

struct speaker {
    struct pool *pool;
    finding_list *findings;
    const char *who;       /* "rank 3: ", or empty if there is one process */
    chorus_list *choruses; /* NULL unless it is a rank */
    const struct process *process;
};

static bool join_chorus(const struct speaker *speaker, const char *id, const char *message,
                        const char *advice)
{
    VEC_EACH(chorus, speaker->choruses) {
        const struct finding *finding = &speaker->findings->items[chorus->finding];
        if (text_equal(finding->id, id) && finding->advice == advice &&
            chorus->first->rank != speaker->process->rank) {
            chorus->unanimous &= text_equal(chorus->message, message);
            VEC_PUSH(&chorus->others, speaker->process->rank);
            return true;
        }
    }
    VEC_PUSH(speaker->choruses, (struct chorus){speaker->findings->count, speaker->process, message,
                                                .unanimous = true});
    return false;
}

static void conclude_chorus(struct pool *pool, struct chorus *chorus, struct finding *finding)
{
    if (chorus->unanimous) {
        VEC_PUSH(&chorus->others, chorus->first->rank);
        finding->message =
            pool_printf(pool, "%s: %s", say_ranks(pool, &chorus->others), chorus->message);
    } else {
        finding->message = pool_printf(pool, "%s; likewise %s", finding->message,
                                       say_ranks(pool, &chorus->others));
    }
    VEC_FINISH(&chorus->others);
}

static void add(const struct speaker *speaker, const char *id, enum severity severity,
                const char *message, const char *advice)
{
    if (speaker->choruses && join_chorus(speaker, id, message, advice))
        return;
    VEC_PUSH(speaker->findings,
             (struct finding){id, severity,
                              pool_printf(speaker->pool, "%s%s", speaker->who, message), advice});
}

/* Ranks nearly always share their notes, so each text is given once. */
static void add_notes(struct pool *pool, const struct totals *totals, finding_list *findings)
{
    struct map counts = {0};
    VEC_EACH(row, &totals->processes)
        VEC_EACH(note, &row->process->notes)
            map_put(&counts, (uintptr_t)note->text, map_get(&counts, (uintptr_t)note->text) + 1);
    VEC_EACH(row, &totals->processes) {
        VEC_EACH(note, &row->process->notes) {
            uint64_t count = map_remove(&counts, (uintptr_t)note->text);
            if (!count)
                continue;
            bool no_times = note->topic == NOTE_GPU_RECORDS;
            bool chosen = row->process->level == LEVEL_CALLS;
            const char *message = count == totals->processes.count
                                      ? note->text
                                      : pool_printf(pool, "%s (in %" PRIu64 " of %zu processes)",
                                                    note->text, count, totals->processes.count);
            VEC_PUSH(findings,
                     (struct finding){no_times ? "gpu-times-missing" : "recorder-note",
                                      no_times && !chosen ? SEVERITY_WARNING : SEVERITY_NOTE,
                                      message});
        }
    }
    map_finish(&counts);
}

static const char *say_when_lost(struct pool *pool, const struct process *process)
{
    if (process->first_loss < process->start_time || process->last_loss < process->first_loss)
        return "";
    struct short_text first = duration_text(process->first_loss - process->start_time),
                      last = duration_text(process->last_loss - process->start_time);
    return text_equal(first.text, last.text)
               ? pool_printf(pool, ", as noted %s into the run", first.text)
               : pool_printf(pool, ", as noted from %s to %s into the run", first.text, last.text);
}

static void add_loss(const struct speaker *speaker, const struct process *process)
{
    static const char *const places[LOSS_PLACE_COUNT][2] = {
        {"in a place that this version does not know", NULL},
        [LOSS_RING] = {"because a ring was full",
                       "Raise CUTRAIL_RING_SIZE, or record to a faster disk."},
        [LOSS_CUPTI] = {"inside CUPTI", "CUTRAIL_LEVEL=graphs asks less of it."},
        [LOSS_DISK] = {"because they could not be written",
                       "Free some space, or change CUTRAIL_DIR."},
    };
    for (size_t place = 0; place < LOSS_PLACE_COUNT; place++)
        if (process->lost[place])
            add(speaker, "records-lost", SEVERITY_WARNING,
                pool_printf(speaker->pool, "%s records were lost %s%s",
                            count_text(process->lost[place]).text, places[place][0],
                            say_when_lost(speaker->pool, process)),
                places[place][1]);
}

static const char *describe_skipped_text(struct pool *pool, const struct damage *damage)
{
    if (!damage->size)
        return pool_printf(
            pool, "%s: %s at byte %" PRIu64 " of the JSON; every event before that was read",
            damage->file, damage->cause, damage->offset);
    return pool_printf(pool,
                       "%s: %s; skipped %s from byte %" PRIu64
                       " of the JSON, with at least %s event%s, and kept every whole event",
                       damage->file, damage->cause, bytes_text(damage->size).text, damage->offset,
                       count_text(damage->records).text, damage->records == 1 ? "" : "s");
}

static void add_damage(const struct speaker *speaker, const struct process *process)
{
    enum {
        MAX_LISTED = 5
    };
    for (size_t i = 0; i < process->damage.count && i < MAX_LISTED; i++) {
        const struct damage *damage = &process->damage.items[i];
        const char *what =
            damage->cause ? describe_skipped_text(speaker->pool, damage)
            : damage->size
                ? pool_printf(speaker->pool,
                              "%s is damaged at offset %" PRIu64 ", and %s were skipped",
                              damage->file, damage->offset, bytes_text(damage->size).text)
                : pool_printf(speaker->pool, "%s is missing or unreadable", damage->file);
        if (i + 1 == MAX_LISTED && process->damage.count > MAX_LISTED)
            what = pool_printf(speaker->pool, "%s, as were %zu more places", what,
                               process->damage.count - MAX_LISTED);
        add(speaker, "recording-damaged", SEVERITY_WARNING, what, NULL);
    }
}

static void add_end(const struct speaker *speaker, const struct process_total *row)
{
    const struct process *process = row->process;
    if (process->end == END_CLEAN)
        return;
    const char *tail = process->tail_missing
                           ? "; its rings are not here, so its last 100 ms of calls may be missing"
                           : "";
    const char *waiting = row->unconfirmed
                              ? pool_printf(speaker->pool, ", and %s %s no GPU record",
                                            say_count(speaker->pool, row->unconfirmed, "launch"),
                                            row->unconfirmed == 1 ? "has" : "have")
                              : "";
    if (process->end == END_RUNNING)
        add(speaker, "still-running", SEVERITY_NOTE,
            pool_printf(speaker->pool, "the process is still running%s%s", waiting, tail), NULL);
    else
        add(speaker, "unclean-end", SEVERITY_WARNING,
            pool_printf(speaker->pool,
                        "the process was killed, crashed or skipped its exit handlers%s%s", waiting,
                        tail),
            NULL);
}

static const char *say_share(struct pool *pool, uint64_t part, uint64_t whole, const char *things)
{
    return pool_printf(pool, "%s of %s %s (%s)", count_text(part).text, count_text(whole).text,
                       things, percent_text(part, whole).text);
}

/* torch.profiler stops without waiting for the last launches, so there only silence tells. */
static bool lacks_records(const struct process_total *row)
{
    const struct process *process = row->process;
    if (process->imported)
        return row->unanswered && !row->work.gpu_ops;
    /* CUPTI may merge copies, and has no record of some that stay on the host. */
    bool is_notable = row->unanswered_kernels || row->unanswered * 100 >= row->launch_calls;
    return is_notable && row->unanswered > row->unlinked && process->end == END_CLEAN &&
           !process_has_note(process, NOTE_GPU_RECORDS);
}

/* The last records are collected at exit, so after a clean end there is no other excuse. */
static void add_silence(const struct speaker *speaker, const struct process_total *row)
{
    const struct process *process = row->process;
    if (!lacks_records(row) || process_lost_records(process) || process->damage.count)
        return;
    const char *share = say_share(speaker->pool, row->unanswered, row->launch_calls, "launches");
    if (process->imported)
        add(speaker, "gpu-times-missing", SEVERITY_WARNING,
            pool_printf(speaker->pool, "no GPU times: the trace has no GPU record for %s", share),
            "Look for a CUPTI error in the job's log: another tool may have held it.");
    else
        add(speaker, "gpu-times-missing", SEVERITY_WARNING,
            pool_printf(speaker->pool, "%s: CUPTI reported no error, but gave no record for %s",
                        row->work.gpu_ops ? "some GPU times are missing" : "no GPU times", share),
            "Run cutrail doctor on that machine.");
}

static void add_takeover(const struct speaker *speaker, const struct process_total *row)
{
    if (row->taken_launches)
        add(speaker, "cupti-lent", SEVERITY_WARNING,
            pool_printf(
                speaker->pool,
                "another CUPTI client in the job took its records, so %s have no GPU times",
                say_share(speaker->pool, row->taken_launches, row->launch_calls, "launches")),
            "It reached CUPTI by a way that cutrail does not see, such as dlsym with RTLD_DEFAULT. "
            "Record without that client, or with CUTRAIL_LEVEL=calls.");
}

static void add_overlong(const struct speaker *speaker, const struct overlong *overlong)
{
    if (!overlong->count)
        return;
    struct pool *pool = speaker->pool;
    add(speaker, "impossible-duration", SEVERITY_WARNING,
        pool_printf(pool,
                    "%s claims %s, but the next operation on its stream began after %s, which is "
                    "what counts here%s",
                    say_kernel(pool, overlong->name), duration_text(overlong->claimed_ns).text,
                    duration_text(overlong->possible_ns).text,
                    overlong->count > 1 ? pool_printf(pool, "; likewise %s more",
                                                      count_text(overlong->count - 1).text)
                                        : ""),
        "The profiler's times are wrong there, and other tools will show them as they are.");
}

static void add_window(const struct speaker *speaker, const struct process_total *row)
{
    const struct process *process = row->process;
    if (process->rotated && process->window_start > process->start_time)
        add(speaker, "window-rotated", SEVERITY_NOTE,
            pool_printf(
                speaker->pool,
                "the disk cap deleted the first %s of the run; this report covers the last %s",
                duration_text(process->window_start - process->start_time).text,
                duration_text(process->end_time - process->window_start).text),
            process_has_note(process, NOTE_DISK)
                ? "Free some disk space, or raise CUTRAIL_MAX_DISK, to keep more."
                : "Raise CUTRAIL_MAX_DISK to keep more.");

    uint64_t lent_ns = 0, loans = 0;
    VEC_EACH(gap, &process->gaps) {
        if (gap->cause == COVERAGE_LENT) {
            lent_ns += (gap->end ? gap->end : process->end_time) - gap->start;
            loans++;
        }
    }
    if (loans)
        add(speaker, "cupti-lent", SEVERITY_NOTE,
            pool_printf(speaker->pool,
                        "CUPTI was lent to the job's own profiler for %s, so %s launches have no "
                        "GPU times here",
                        duration_text(lent_ns).text, count_text(row->lent_launches).text),
            NULL);
}

static void add_untimed(const struct speaker *speaker, const struct totals *totals)
{
    enum {
        NOTABLE_COUNT = 1000
    };
    bool has_error = false, pool_was_spent = false;
    VEC_EACH(finding, speaker->findings)
        has_error |= finding->severity == SEVERITY_ERROR;
    VEC_EACH(row, &totals->processes)
        pool_was_spent |= row->untimed && process_has_note(row->process, NOTE_STEPPED_DOWN);
    const char *cause =
        totals->processes.items[0].process->imported
            ? "the trace gives none, or none that is possible"
        : pool_was_spent ? "CUPTI had no room left for them"
                         : "they had not finished when the job failed or exited, or when its own "
                           "profiler stopped, or else CUPTI had no room for them";
    bool bends_totals =
        totals->untimed >= NOTABLE_COUNT && totals->untimed * 10 >= totals->work.gpu_ops;
    if (totals->untimed)
        add(speaker, "untimed-operations",
            bends_totals && !has_error ? SEVERITY_WARNING : SEVERITY_NOTE,
            pool_printf(
                speaker->pool, "%s have no times: %s",
                say_share(speaker->pool, totals->untimed, totals->work.gpu_ops, "GPU operations"),
                cause),
            NULL);
}

static void add_unlinked(const struct speaker *speaker, const struct totals *totals)
{
    static const char *const causes[UNLINKED_REASON_COUNT] = {
        [UNLINKED_BEFORE_WINDOW] = "they were launched before the trace begins",
        [UNLINKED_LATE] = "their records came too long after their launches",
        [UNLINKED_LAUNCH_LOST] = "their launches are among the lost records",
        [UNLINKED_DEVICE_LAUNCH] = "the GPU launched them itself, and CUDA does not say from where",
        [UNLINKED_NO_CORRELATION] = "CUPTI gave them no correlation ID",
        [UNLINKED_NO_LAUNCH] = "no recorded call has their correlation ID",
    };
    /* launched-before-window speaks for those in torch.profiler's traces. */
    bool imported = totals->processes.items[0].process->imported;
    for (size_t reason = 0; reason < UNLINKED_REASON_COUNT; reason++)
        if (totals->unlinked_by_reason[reason] && !(imported && reason == UNLINKED_BEFORE_WINDOW))
            add(speaker, "unlinked-operations", SEVERITY_NOTE,
                pool_printf(speaker->pool, "%s GPU operations are unlinked (%s): %s",
                            count_text(totals->unlinked_by_reason[reason]).text,
                            unlinked_reason_name(reason), causes[reason]),
                NULL);
    if (totals->longest_lead_ns >= NOTABLE_SKEW_NS)
        add(speaker, "clock-skew", SEVERITY_NOTE,
            pool_printf(speaker->pool,
                        "%s GPU operations seem to begin up to %s before their launch; their "
                        "durations count, and step times take them to begin at the launch",
                        count_text(totals->before_launch).text,
                        duration_text(totals->longest_lead_ns).text),
            NULL);
}

static void conclude(void *self, const struct totals *totals, finding_list *findings)
{
    struct pool *pool = self;
    chorus_list choruses = {0};
    add_notes(pool, totals, findings);
    VEC_EACH(row, &totals->processes) {
        const struct process *process = row->process;
        struct speaker speaker = {pool, findings, "", NULL, process};
        if (totals->processes.count > 1) {
            speaker.who = pool_printf(pool, "%s: ", process_label(process).text);
            speaker.choruses = process->has_rank ? &choruses : NULL;
        }
        /* Launchers and their helpers touch CUDA only to count devices. */
        if (row->calls || totals->processes.count == 1)
            add_end(&speaker, row);
        add_silence(&speaker, row);
        add_takeover(&speaker, row);
        add_loss(&speaker, process);
        add_damage(&(struct speaker){pool, findings, speaker.who}, process);
        add_window(&speaker, row);
        add_overlong(&speaker, &process->overlong);
    }
    VEC_EACH(chorus, &choruses)
        conclude_chorus(pool, chorus, &findings->items[chorus->finding]);
    VEC_FINISH(&choruses);
    add_unlinked(&(struct speaker){pool, findings, ""}, totals);
    add_untimed(&(struct speaker){pool, findings, ""}, totals);
}

struct detector coverage_detector(struct pool *pool)
{
    return (struct detector){{pool}, conclude};
}
