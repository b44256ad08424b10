#include "read/kineto/kineto.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "read/folder.h"
#include "read/kineto/replay.h"

enum {
    SORT_BUDGET = 16 << 20
};

struct kineto_file {
    const char *path, *name;
    const char *folder;              /* that it was found in, or NULL if it was named */
    const struct kineto_file *first; /* itself, unless it was named before */
    struct process *process;         /* until the trace takes it */
    bool is_trace;
    struct error cause; /* why not */
};

void kineto_reader_init(struct kineto_reader *reader, struct trace *trace)
{
    *reader = (struct kineto_reader){trace, spill_create(SORT_BUDGET), DOCUMENT_WINDOW,
                                     .pool_lock = PTHREAD_MUTEX_INITIALIZER};
}

void kineto_reader_finish(struct kineto_reader *reader)
{
    VEC_EACH(file, &reader->files) {
        process_destroy((*file)->process);
        free(*file);
    }
    VEC_FINISH(&reader->files);
    spill_release(reader->spill);
    map_finish(&reader->by_identity);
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

static struct process *create_process(struct kineto_reader *reader, const char *name)
{
    struct imported_events *events = memory_zeroed(sizeof *events);
    sorter_init(&events->sorter, reader->spill);
    struct process *process = process_create(name);
    process->read = read_events;
    process->reader = events;
    process->release_reader = release_events;
    process->imported = true;
    process->run_id = pool_text(&reader->trace->pool, "torch.profiler");
    return process;
}

static void add_file(struct kineto_reader *reader, const char *path, const char *folder)
{
    bool is_piped = text_equal(path, "-");
    struct kineto_file *file = memory_zeroed(sizeof *file);
    *file = (struct kineto_file){
        path, pool_text(&reader->trace->pool, is_piped ? "standard input" : path), folder, file};
    VEC_PUSH(&reader->files, file);

    struct stat status;
    if ((is_piped ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0) {
        fail(&file->cause, "%s", strerror(errno));
        return;
    }
    uint64_t identity = hash_mix(hash_mix(0, status.st_dev), status.st_ino);
    file->first = map_get_pointer(&reader->by_identity, identity) ?: file;
    map_put_pointer(&reader->by_identity, identity, file->first);
    if (file->first == file)
        file->process = create_process(reader, file->name);
}

void kineto_add_file(struct kineto_reader *reader, const char *path)
{
    add_file(reader, path, NULL);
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

void kineto_add_folder(struct kineto_reader *reader, const char *folder)
{
    text_list paths = list_files(&reader->trace->pool, folder);
    VEC_EACH(path, &paths)
        add_file(reader, *path, folder);
    VEC_FINISH(&paths);
}

static void import_file(void *context, size_t index)
{
    struct kineto_reader *reader = context;
    struct kineto_file *file = reader->files.items[index];
    if (!file->process)
        return;
    bool is_piped = text_equal(file->path, "-");
    int fd = is_piped ? STDIN_FILENO : open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail(&file->cause, "%s", strerror(errno));
        return;
    }
    struct shared_pool pool = {&reader->trace->pool, &reader->pool_lock};
    file->is_trace = import_events(fd, reader->window, &pool, file->process, file->process->reader,
                                   &file->cause);
    shared_pool_finish(&pool);
    if (!is_piped)
        close(fd);
}

static void show_files_read(void *context, size_t done)
{
    const struct kineto_reader *reader = context;
    trace_show_progress(reader->trace, done, reader->files.count, "files");
}

/* Takes one file that was named, or all those of one folder. */
static bool take_files(struct trace *trace, struct kineto_file **files, size_t count,
                       struct error *error)
{
    size_t warnings = trace->warnings.count;
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        struct kineto_file *file = files[i];
        found |= file->first->is_trace;
        if (file->is_trace) {
            VEC_PUSH(&trace->processes, file->process);
            file->process = NULL;
        } else if (!file->first->is_trace && !file->folder) {
            return fail(error, "%s: %s", file->name, file->first->cause.message);
        } else if (!file->first->is_trace && is_named_like_trace(file->path)) {
            VEC_PUSH(&trace->warnings, pool_printf(&trace->pool, "passing over %s: %s", file->name,
                                                   file->first->cause.message));
        }
    }
    return found || fail(error, "%s: no cutrail recording or torch.profiler trace is in it%s%s",
                         files[0]->folder, trace->warnings.count > warnings ? ", after " : "",
                         trace->warnings.count > warnings ? trace->warnings.items[warnings] : "");
}

bool kineto_read_files(struct kineto_reader *reader, struct error *error)
{
    struct kineto_file **files = reader->files.items;
    size_t count = reader->files.count, width = parallel_width();
    reader->spill->fillers = count < width ? count : width;
    parallel_run(&(struct parallel_jobs){count, reader, import_file, show_files_read});
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && files[first]->folder && files[end]->folder == files[first]->folder)
            end++;
        if (!take_files(reader->trace, files + first, end - first, error))
            return false;
    }
    return true;
}
