#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/vec.h"

uint8_t *bytes_grow(struct bytes *bytes, size_t extra)
{
    if (!vec_grow(&bytes->data, &bytes->capacity, bytes->size + extra, 1)) {
        bytes->failed = true;
        return NULL;
    }
    return bytes->data + bytes->size;
}

void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
    uint8_t *out = size ? bytes_reserve(bytes, size) : NULL;
    if (out) {
        memcpy(out, data, size);
        bytes->size += size;
    }
}

void bytes_append_string(struct bytes *bytes, const char *text)
{
    bytes_append(bytes, text, strlen(text) + 1);
}

void bytes_printf(struct bytes *bytes, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    char *out = length < 0 ? NULL : (char *)bytes_reserve(bytes, (size_t)length + 1);
    if (!out) {
        bytes->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf(out, (size_t)length + 1, format, arguments);
    va_end(arguments);
    bytes->size += length;
}

void bytes_clear(struct bytes *bytes)
{
    bytes->size = 0;
    bytes->failed = false;
}

void bytes_finish(struct bytes *bytes)
{
    free(bytes->data);
    *bytes = (struct bytes){0};
}
