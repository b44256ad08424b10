/* Names in a trace can hold any bytes. */
#pragma once

#include <string.h>
#include <utf8proc.h>

#include "base/bytes.h"

struct character {
    utf8proc_int32_t point; /* negative for a byte that is no part of a character */
    size_t size;
};

/* The first of a text that ends in a zero. */
static inline struct character utf8_first(const char *text)
{
    utf8proc_int32_t point = (unsigned char)*text;
    utf8proc_ssize_t size =
        point < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)text, strnlen(text, 4), &point);
    return size > 0 ? (struct character){point, size} : (struct character){-1, 1};
}

/* These make the text around them read in another order than it has. */
static inline bool utf8_overrides_direction(utf8proc_int32_t point)
{
    const utf8proc_property_t *property = point >= 0x80 ? utf8proc_get_property(point) : NULL;
    return property && property->category == UTF8PROC_CATEGORY_CF &&
           property->bidi_class != UTF8PROC_BIDI_CLASS_BN;
}

/* Appends the text, with U+FFFD for each byte that is not part of a character. */
static inline void utf8_append_mended(struct bytes *out, const char *text)
{
    for (struct character next; *text; text += next.size) {
        next = utf8_first(text);
        bytes_append(out, next.point < 0 ? "\xef\xbf\xbd" : text, next.point < 0 ? 3 : next.size);
    }
}
