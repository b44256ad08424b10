/* Adds torch.profiler's traces (Kineto JSON) to a trace, each file as one process of one run. A
 * file is read once, when it is added, so it may be a pipe. docs/kineto.md says what is read. */
#pragma once

#include "read/trace.h"

/* Lives while files are being added. */
struct kineto_reader {
    struct trace *trace;
    struct spill *spill;
    size_t window;
    struct map files; /* that were added, by device and inode */
};

void kineto_reader_init(struct kineto_reader *reader, struct trace *trace);
void kineto_reader_finish(struct kineto_reader *reader);

/* "-" is standard input. */
bool kineto_add_file(struct kineto_reader *reader, const char *path, struct error *error);
/* Whether any file in it has a name that a trace would have. */
bool kineto_folder_has_candidates(struct kineto_reader *reader, const char *folder);
/* Passes over what is not a trace, with a warning, and fails only if that leaves nothing. */
bool kineto_add_folder(struct kineto_reader *reader, const char *folder, struct error *error);
