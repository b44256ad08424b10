#include "recorder/writer/pace.h"

/* The rest of a ring is slack for a burst, or for a slow disk. */
static const double intended_fill = 0.25;

enum {
    SHORTEST_INTERVAL = 100 * MICROSECOND,
    /* A job that has had one burst will have another in its next step. */
    WARY_SECONDS = 10
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void pace_init(struct pace *pace, uint64_t now)
{
    *pace = (struct pace){now, LONGEST_UNBROKEN_SLEEP, now + LONGEST_UNBROKEN_SLEEP};
}

bool pace_look(struct pace *pace, uint64_t now, double fill)
{
    uint64_t age = now - pace->last_drain;
    if (fill >= 2 * intended_fill)
        pace->wary_until = now + (uint64_t)WARY_SECONDS * SECOND;
    uint64_t longest = now < pace->wary_until ? LONGEST_UNBROKEN_SLEEP : FLUSH_INTERVAL;
    uint64_t interval = smaller(pace->interval + pace->interval / 4, longest);
    if ((double)interval * fill > (double)age * intended_fill)
        interval = (uint64_t)((double)age * intended_fill / fill);
    pace->interval = interval > SHORTEST_INTERVAL ? interval : SHORTEST_INTERVAL;

    bool drains = age >= FLUSH_INTERVAL || fill >= intended_fill * 0.75;
    if (drains)
        pace->last_drain = now;
    pace->next_look = smaller(now + pace->interval, pace->last_drain + FLUSH_INTERVAL);
    return drains;
}
