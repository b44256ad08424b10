/* Numbers as people read them. Results are returned by value, for use within one expression. */
#pragma once

#include <stdint.h>

struct short_text {
    char text[48];
};

struct short_text count_text(uint64_t count);                  /* 1,234,567 */
struct short_text duration_text(uint64_t nanoseconds);         /* 1.23 ms, 2 h 05 min */
struct short_text bytes_text(uint64_t bytes);                  /* 1.50 MiB */
struct short_text percent_text(uint64_t part, uint64_t whole); /* 12.3% */
struct short_text date_text(uint64_t unix_nanoseconds);        /* local time */
