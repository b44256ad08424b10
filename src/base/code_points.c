#include "base/code_points.h"

enum {
    FIRST_SURROGATE = 0xd800,
    LAST_SURROGATE = 0xdfff,
    REPLACEMENT = 0xfffd,
    LAST_POINT = 0x10ffff
};

static uint32_t point_at(const void *points, size_t index, size_t width)
{
    uint32_t point = width == 1   ? ((const uint8_t *)points)[index]
                     : width == 2 ? ((const uint16_t *)points)[index]
                                  : ((const uint32_t *)points)[index];
    if (point > LAST_POINT || (point >= FIRST_SURROGATE && point <= LAST_SURROGATE))
        return REPLACEMENT;
    return point;
}

size_t code_points_to_utf8(char *out, size_t size, const void *points, size_t count, size_t width)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t point = point_at(points, i, width);
        size_t trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        if (trailing >= size - length)
            break;
        out[length++] = (char)(leads[trailing] | point >> 6 * trailing);
        while (trailing--)
            out[length++] = (char)(0x80 | (point >> 6 * trailing & 0x3f));
    }
    return length;
}
