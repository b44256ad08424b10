#include "findings/finding_ids.h"

#include <string.h>

/* One to a line. */
/* clang-format off */
const char *const finding_ids[] = {
    "allocation-retried",
    "autotuning-failure",
    "call-never-returned",
    "capture-invalidated",
    "clock-skew",
    "collective-mismatch",
    "collectives-missing",
    "cuda-error",
    "cudnn-fallback",
    "cudnn-plan-churn",
    "cudnn-plans-not-visible",
    "cudnn-slow-engine",
    "cupti-lent",
    "event-blocked",
    "event-churn",
    "event-leak",
    "event-misuse",
    "event-rerecorded",
    "gpu-times-missing",
    "graph-never-replayed",
    "graph-recaptured",
    "impossible-duration",
    "launched-before-window",
    "library-mismatch",
    "ranks-missing",
    "recorder-note",
    "recording-damaged",
    "records-lost",
    "still-running",
    "straggler",
    "sync-in-step",
    "unclean-end",
    "unlinked-operations",
    "untimed-operations",
    "window-rotated",
    NULL,
};
/* clang-format on */

const char *finding_id_find(const char *text, size_t length)
{
    for (const char *const *id = finding_ids; *id; id++)
        if (strlen(*id) == length && memcmp(*id, text, length) == 0)
            return *id;
    return NULL;
}
