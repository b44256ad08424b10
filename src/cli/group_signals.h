/* Tells a signal that went to our whole process group or cgroup, and so to the job too, from one
 * that came to us alone. The kernel does not say, so we ask an idle child whether it got one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_signals {
    pid_t listener;
    int socket;
};

/* Every signal must be blocked. `arguments` are main's last ones, which the listener erases. */
void group_signals_start(struct group_signals *group, char **arguments);
void group_signals_stop(struct group_signals *group);
/* For a signal that we have just taken. */
bool group_signals_include(const struct group_signals *group, int number);
