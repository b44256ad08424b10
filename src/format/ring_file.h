/* Rings as files on tmpfs: creating them, and rescuing those that a dead process left behind.
 * The owner's mapping holds a lock on the file, so the lock ends exactly when the owner does. */
#pragma once

#include "base/bytes.h"
#include "format/ring.h"

#define RING_DEFAULT_FOLDER "/dev/shm"
#define RING_FILE_PREFIX "cutrail-"
#define RING_FILE_SUFFIX ".ring"

/* Creates, prefaults and maps a ring. NULL with errno set on failure. */
struct ring_header *ring_file_create(const char *path, uint64_t capacity, uint64_t index,
                                     const char *folder);

/* Copies a ring, whose owner may be running, into `copy`. NULL if the file is not a ring. */
struct ring_header *ring_file_snapshot(const char *path, struct bytes *copy);
bool ring_file_has_owner(const char *path);

/* Moves each of this user's ownerless rings from `ring_folder` into its recording. */
void ring_files_rescue(const char *ring_folder);
