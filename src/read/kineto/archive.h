/* Opens tar and zip archives, and what xz or bzip2 has compressed. gzip and zstd are the byte
 * source's own, since libarchive would drop what it has inflated when it meets a cut. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "read/kineto/source.h"

/* `name` is NULL for a file that was only compressed. False ends the walk. */
typedef bool member_visitor(void *context, const char *name, struct byte_source *content);

enum archive_outcome {
    NOT_AN_ARCHIVE, /* if it begins as JSON does, the source is still unread */
    ARCHIVE_READ,
    ARCHIVE_DAMAGED /* between its members; `error` says how */
};

enum archive_outcome archive_walk(struct byte_source *source, member_visitor *visit, void *context,
                                  struct error *error);
bool begins_like_json(struct byte_source *source);
