/* The bytes of a file, a pipe or a member of an archive, decompressed if they begin as gzip or zstd
 * do. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct byte_source;

/* Like read(2). On failure it sets `cause`, which must last until the next call. */
typedef ssize_t byte_supplier(void *supply, void *out, size_t size, const char **cause);

struct byte_source *byte_source_create(byte_supplier *supplier, void *supply);
/* For a supply that points to a descriptor. */
byte_supplier read_descriptor;
void byte_source_destroy(struct byte_source *source);

/* The number of bytes read, which is short only at the end. */
size_t byte_source_read(struct byte_source *source, void *out, size_t size);
/* The first bytes, which stay to be read. It must come before any reading. */
const char *byte_source_peek(struct byte_source *source, size_t *size);
/* After a short read: what was wrong with the input, in words, or NULL if it just ended. */
const char *byte_source_fault(struct byte_source *source);
