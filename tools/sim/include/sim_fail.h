/* How a stand-in gives up: one line on stderr, then abort. */
#pragma once

_Noreturn void sim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For a function that nobody has written. Returning would leave its outputs unset. */
_Noreturn void sim_unreviewed(const char *function);
