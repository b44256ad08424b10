#include "recorder/writer/pace.h"

/* The rest of a ring is slack for a burst, or for a slow disk. */
static const double intended_fill = 0.25;

enum {
    SHORTEST_INTERVAL = 100 * MICROSECOND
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
    /* It slows down gently, since a job that has been fast will be so again in its next step. */
    uint64_t age = now - pace->last_drain;
    uint64_t interval = smaller(pace->interval + pace->interval / 4, FLUSH_INTERVAL);
    if ((double)interval * fill > (double)age * intended_fill)
        interval = (uint64_t)((double)age * intended_fill / fill);
    pace->interval = interval > SHORTEST_INTERVAL ? interval : SHORTEST_INTERVAL;

    bool drains = age >= FLUSH_INTERVAL || fill >= intended_fill * 0.75;
    if (drains)
        pace->last_drain = now;
    pace->next_look = smaller(now + pace->interval, pace->last_drain + FLUSH_INTERVAL);
    return drains;
}
