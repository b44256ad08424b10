/* Checks UTF-8, since names in a trace can hold any bytes. */
#pragma once

#include <stddef.h>

#include "base/bytes.h"

/* The length of the well-formed character at `text`, which ends in a zero; 0 if there is none. */
static inline size_t utf8_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text, lead = bytes[0];
    if (lead < 0x80)
        return 1;
    if (lead < 0xc2 || lead > 0xf4)
        return 0;
    /* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < low || bytes[1] > high)
        return 0;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* Appends the text, with U+FFFD for each byte that is not part of a character. */
static inline void utf8_append_mended(struct bytes *out, const char *text)
{
    while (*text) {
        const char *sound = text;
        for (size_t length; *text && (length = utf8_length(text));)
            text += length;
        bytes_append(out, sound, text - sound);
        if (*text) {
            bytes_append(out, "\xef\xbf\xbd", 3);
            text++;
        }
    }
}
