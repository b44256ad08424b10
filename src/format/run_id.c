#include "format/run_id.h"

#include <stdbool.h>
#include <stdio.h>

static bool is_leap(unsigned year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* gmtime would load the time zone, in a process that has not had the chance to choose it. */
void run_id_format(char out[RUN_ID_SIZE], uint64_t unix_seconds, uint32_t token)
{
    static const unsigned month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    unsigned day = unix_seconds / 86400, second = unix_seconds % 86400, year = 1970, month = 0;
    for (unsigned length; day >= (length = 365 + is_leap(year)); year++)
        day -= length;
    for (unsigned length; day >= (length = month_days[month] + (month == 1 && is_leap(year)));
         month++)
        day -= length;
    snprintf(out, RUN_ID_SIZE, "%04u%02u%02u-%02u%02u%02u-%04x", year, month + 1, day + 1,
             second / 3600, second / 60 % 60, second % 60, token & 0xffff);
}
