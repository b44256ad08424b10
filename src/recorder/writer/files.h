/* The process's head file and segments, kept under the disk cap.
 * No descriptor stays open between writes, so a deleted folder is noticed and made again. */
#pragma once

#include "base/vec.h"
#include "format/block_encoder.h"

struct files {
    const char *folder;
    uint64_t disk_cap; /* as set */
    uint64_t room;     /* as much of that as the disk can spare */
    uint64_t segment_limit;
    uint64_t room_checked, written_since_check;

    struct bytes head; /* all of it, so that it can be written again if the folder is deleted */
    size_t head_written;
    uint64_t head_touched;
    bool is_ending; /* so the head may use the room that was kept for the end */

    unsigned oldest_segment;
    VEC(uint64_t) segment_sizes; /* oldest first; the last one is being written */
    uint64_t segments_total;
    struct bytes sealed;
};

void files_init(struct files *files, const char *folder, uint64_t disk_cap);

/* These seal the encoder's records as one block. False with errno set if it was not written. */
bool files_append_head(struct files *files, struct block_encoder *block, uint64_t now);
bool files_append_block(struct files *files, struct block_encoder *block, uint64_t now);

/* What a whole copy of the recording has now. */
void files_describe(const struct files *files, struct end_record *end);

/* The number of the segment that gets the next block. */
unsigned files_current_segment(const struct files *files);
/* Ends the segment if it is full or `forced`. True if the next block will begin a new one. */
bool files_rotate(struct files *files, bool forced);
