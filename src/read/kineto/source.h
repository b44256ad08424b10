/* The bytes of a file or pipe, decompressed if they begin as gzip or zstd do. */
#pragma once

#include <stddef.h>

struct byte_source;

/* The descriptor stays the caller's. */
struct byte_source *byte_source_create(int fd);
void byte_source_destroy(struct byte_source *source);

/* The number of bytes read, which is short only at the end. */
size_t byte_source_read(struct byte_source *source, void *out, size_t size);
/* After a short read: what was wrong with the input, in words, or NULL if it just ended. */
const char *byte_source_fault(const struct byte_source *source);
