#include "findings/finding.h"

const char *severity_name(enum severity severity)
{
    return (const char *[]){"error", "warning", "note"}[severity];
}

void finding_add_source(struct finding *finding, const struct source *source)
{
    size_t place = 0;
    while (place < FINDING_MAX_SOURCES && finding->sources[place] &&
           finding->sources[place] != source)
        place++;
    if (place < FINDING_MAX_SOURCES)
        finding->sources[place] = source;
}

void finding_add_evidence(struct finding *finding, const struct source *source, const char *text)
{
    if (finding->evidence_count < FINDING_MAX_EVIDENCE)
        finding->evidence[finding->evidence_count++] = (struct evidence){text, source};
    finding_add_source(finding, source);
}

static bool outranks(const struct finding *a, const struct finding *b)
{
    return a->severity != b->severity ? a->severity < b->severity : a->time_ns > b->time_ns;
}

/* An insertion sort, because equals must keep the order in which their family gave them. */
void findings_rank(finding_list *findings)
{
    for (size_t i = 1; i < findings->count; i++) {
        struct finding moving = findings->items[i];
        size_t place = i;
        for (; place > 0 && outranks(&moving, &findings->items[place - 1]); place--)
            findings->items[place] = findings->items[place - 1];
        findings->items[place] = moving;
    }
}
