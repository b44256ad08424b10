#include "read/kineto/kineto.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/text.h"
#include "read/folder.h"
#include "read/kineto/replay.h"

enum {
    SORT_BUDGET = 16 << 20
};

void kineto_reader_init(struct kineto_reader *reader, struct trace *trace)
{
    *reader = (struct kineto_reader){trace, spill_create(SORT_BUDGET), DOCUMENT_WINDOW};
}

void kineto_reader_finish(struct kineto_reader *reader)
{
    spill_release(reader->spill);
    map_finish(&reader->files);
}

static void read_events(struct trace *trace, struct process *process, const struct event_sink *sink)
{
    if (!replay_events(process->reader, &trace->pool, sink))
        VEC_PUSH(&process->damage,
                 (struct damage){process->path, .cause = "its temporary copy cannot be read back"});
}

static void release_events(void *events)
{
    sorter_finish(&((struct imported_events *)events)->sorter);
    free(events);
}

static bool add_process(struct kineto_reader *reader, int fd, const char *name, struct error *error)
{
    struct pool *pool = &reader->trace->pool;
    struct imported_events *events = memory_zeroed(sizeof *events);
    sorter_init(&events->sorter, reader->spill);
    struct process *process = process_create(pool_text(pool, name));
    process->read = read_events;
    process->reader = events;
    process->release_reader = release_events;
    process->imported = true;
    process->run_id = pool_text(pool, "torch.profiler");

    struct error cause;
    if (!import_events(fd, reader->window, pool, process, events, &cause)) {
        process_destroy(process);
        return fail(error, "%s: %s", name, cause.message);
    }
    VEC_PUSH(&reader->trace->processes, process);
    return true;
}

/* A file that is named twice is read once. */
static bool add_once(struct kineto_reader *reader, int fd, const char *name, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return fail(error, "%s: %s", name, strerror(errno));
    uint64_t identity = hash_mix(hash_mix(0, status.st_dev), status.st_ino);
    if (!map_get(&reader->files, identity) && !add_process(reader, fd, name, error))
        return false;
    return map_put(&reader->files, identity, true);
}

bool kineto_add_file(struct kineto_reader *reader, const char *path, struct error *error)
{
    if (text_equal(path, "-"))
        return add_once(reader, STDIN_FILENO, "standard input", error);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "%s: %s", path, strerror(errno));
    bool added = add_once(reader, fd, path, error);
    close(fd);
    return added;
}

static bool is_named_like_trace(const char *path)
{
    return strcasestr(path_base(path), ".json") || text_ends_with(path, ".gz") ||
           text_ends_with(path, ".zst");
}

/* Hidden files are left out: they are unfinished copies, or what macOS adds to an archive. */
static text_list list_files(struct pool *pool, const char *folder)
{
    size_t length = strlen(folder), kept = 0;
    while (length > 1 && folder[length - 1] == '/')
        length--;
    text_list paths = folder_list(pool, pool_intern(pool, folder, length), "", "");
    struct stat status;
    VEC_EACH(path, &paths)
        if (*path_base(*path) != '.' && stat(*path, &status) == 0 && S_ISREG(status.st_mode))
            paths.items[kept++] = *path;
    paths.count = kept;
    return paths;
}

bool kineto_folder_has_candidates(struct kineto_reader *reader, const char *folder)
{
    text_list paths = list_files(&reader->trace->pool, folder);
    bool found = false;
    VEC_EACH(path, &paths)
        found |= is_named_like_trace(*path);
    VEC_FINISH(&paths);
    return found;
}

bool kineto_add_folder(struct kineto_reader *reader, const char *folder, struct error *error)
{
    struct trace *trace = reader->trace;
    text_list paths = list_files(&trace->pool, folder);
    size_t warnings = trace->warnings.count;
    bool found = false;
    VEC_EACH(path, &paths) {
        struct error cause;
        if (kineto_add_file(reader, *path, &cause))
            found = true;
        else if (is_named_like_trace(*path))
            VEC_PUSH(&trace->warnings, pool_printf(&trace->pool, "passing over %s", cause.message));
    }
    VEC_FINISH(&paths);
    return found || fail(error, "%s: no cutrail recording or torch.profiler trace is in it%s%s",
                         folder, trace->warnings.count > warnings ? ", after " : "",
                         trace->warnings.count > warnings ? trace->warnings.items[warnings] : "");
}
