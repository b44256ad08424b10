/* Turns arrays of code points, such as Python strings and wide C strings, into UTF-8. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Encodes as many of the `count` code points, each `width` bytes wide (1, 2 or 4), as fit in `size`
 * bytes, and returns the length. No zero is added. What is not a character becomes U+FFFD. */
size_t code_points_to_utf8(char *out, size_t size, const void *points, size_t count, size_t width);
