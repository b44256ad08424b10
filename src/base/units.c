#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

struct short_text count_text(uint64_t count)
{
    struct short_text out = {0};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = digits[i];
    }
    return out;
}

/* Three significant digits, in the largest unit that keeps the number at one or more. */
static struct short_text scaled_text(uint64_t amount, double step, const char *const units[],
                                     int last)
{
    double value = (double)amount;
    int unit = 0;
    for (; unit < last && value >= 999.5; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, units[unit]);
    return out;
}

struct short_text duration_text(uint64_t nanoseconds)
{
    uint64_t seconds = nanoseconds / 1000000000;
    struct short_text out;
    if (seconds < 120)
        return scaled_text(nanoseconds, 1000, (const char *[]){"ns", "us", "ms", "s"}, 3);
    if (seconds < 7200)
        snprintf(out.text, sizeof out.text, "%u min %02u s", (unsigned)(seconds / 60),
                 (unsigned)(seconds % 60));
    else
        snprintf(out.text, sizeof out.text, "%u h %02u min", (unsigned)(seconds / 3600),
                 (unsigned)(seconds / 60 % 60));
    return out;
}

struct short_text bytes_text(uint64_t bytes)
{
    return scaled_text(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB"}, 4);
}

struct short_text percent_text(uint64_t part, uint64_t whole)
{
    struct short_text out = {"-"};
    if (whole)
        snprintf(out.text, sizeof out.text, "%.1f%%", 100.0 * (double)part / (double)whole);
    return out;
}

struct short_text date_text(uint64_t unix_nanoseconds)
{
    struct short_text out = {"unknown time"};
    time_t seconds = (time_t)(unix_nanoseconds / 1000000000);
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S %Z", &local);
    return out;
}
