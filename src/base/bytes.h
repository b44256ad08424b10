/* Building and parsing byte strings. Failure is sticky, so callers check once at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    VARINT_MAX_SIZE = 10
};

/* A zeroed one is empty. */
struct bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

uint8_t *bytes_grow(struct bytes *bytes, size_t extra);

/* Room for `extra` more bytes at data + size, or NULL. The caller adds what it used to size. */
static inline uint8_t *bytes_reserve(struct bytes *bytes, size_t extra)
{
    return bytes->size + extra <= bytes->capacity && bytes->data ? bytes->data + bytes->size
                                                                 : bytes_grow(bytes, extra);
}

void bytes_append(struct bytes *bytes, const void *data, size_t size);
/* Appends the text and its terminating zero. */
void bytes_append_string(struct bytes *bytes, const char *text);
/* Appends formatted text. A zero follows it that size does not count. */
void bytes_printf(struct bytes *bytes, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void bytes_clear(struct bytes *bytes);
void bytes_finish(struct bytes *bytes);

static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void bytes_append_varint(struct bytes *bytes, uint64_t value)
{
    uint8_t *out = bytes_reserve(bytes, VARINT_MAX_SIZE);
    size_t size = bytes->size;
    if (out)
        bytes->size = size + (varint_put(out, value) - out);
}

struct byte_reader {
    const uint8_t *next;
    const uint8_t *end;
    bool failed;
};

static inline uint64_t read_varint(struct byte_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->next < reader->end; shift += 7) {
        uint8_t byte = *reader->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->failed = true;
    return 0;
}

/* The next `size` bytes, or NULL. */
static inline const uint8_t *read_bytes(struct byte_reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->next)) {
        reader->failed = true;
        return NULL;
    }
    reader->next += size;
    return reader->next - size;
}
