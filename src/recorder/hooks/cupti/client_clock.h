/* A client's own clock, such as torch.profiler's cycle counter.
 *
 * CUPTI never hears of it. Changing its clock in mid-run bends the times around the change, and
 * with any such callback some releases give kernels no times at all. We sample the two clocks side
 * by side instead, and convert the client's copy of each record. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

/* NULL restores the default. */
void client_clock_set(CUpti_TimestampCallbackFunc clock);
CUpti_TimestampCallbackFunc client_clock_get(void);

/* From CUPTI's clock to the client's, for times up to now. */
struct clock_line {
    bool converts;
    uint64_t cupti, client;
    double rate;
};

struct clock_line client_clock_line(void);
void client_clock_convert(const struct clock_line *line, CUpti_Activity *record, size_t size);
