#include "output/output_file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "read/recording.h"

/* For the signal handler. No command has more than two files open. */
static char *volatile temporaries[2];

static void remove_temporaries(int number)
{
    for (size_t i = 0; i < COUNT_OF(temporaries); i++)
        if (temporaries[i])
            unlink(temporaries[i]);
    signal(number, SIG_DFL);
    raise(number);
}

static void replace_temporary(const char *old, char *with)
{
    for (size_t i = 0; i < COUNT_OF(temporaries); i++)
        if (temporaries[i] == old) {
            temporaries[i] = with;
            return;
        }
}

static void remove_if_interrupted(char *temporary)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    replace_temporary(NULL, temporary);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signal(signals[i], remove_temporaries) == SIG_IGN)
            signal(signals[i], SIG_IGN);
}

static void forget_temporary(struct output_file *file)
{
    replace_temporary(file->temporary, NULL);
    free(file->temporary);
}

static FILE *open_temporary(struct output_file *file)
{
    if (asprintf(&file->temporary, "%s.partial-XXXXXX", file->path) < 0) {
        file->temporary = NULL;
        return NULL;
    }
    int fd = mkstemp(file->temporary);
    if (fd < 0)
        return NULL;
    remove_if_interrupted(file->temporary);
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    return fdopen(fd, "w");
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_input(const char *path, const struct trace *trace)
{
    struct stat output, input;
    if (text_equal(path, "-") || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return false;
    VEC_EACH(process, &trace->processes)
        if (stat((*process)->path, &input) == 0 && is_same_file(&input, &output))
            return true;
    return recording_owns_file(path) ||
           (fstat(STDIN_FILENO, &input) == 0 && is_same_file(&input, &output));
}

bool output_spares_input(const char *path, const struct trace *trace, struct error *error)
{
    return !is_input(path, trace) ||
           fail(error, "will not overwrite %s, which holds the input", path);
}

bool output_file_open(struct output_file *file, const char *path, struct error *error)
{
    *file = (struct output_file){.path = path};
    struct stat status;
    if (text_equal(path, "-"))
        file->stream = stdout;
    else if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "w");
    else
        file->stream = open_temporary(file);
    if (file->stream)
        return true;
    fail(error, "cannot write %s: %s", path, strerror(errno));
    forget_temporary(file);
    return false;
}

bool output_file_flush(struct output_file *file, struct error *error)
{
    return (fflush(file->stream) == 0 && !ferror(file->stream)) ||
           fail(error, "cannot write %s: %s", file->path, strerror(errno));
}

bool output_file_commit(struct output_file *file, struct error *error)
{
    bool written = fflush(file->stream) == 0 && !ferror(file->stream);
    if (file->stream != stdout)
        written = fclose(file->stream) == 0 && written;
    if (written && file->temporary)
        written = rename(file->temporary, file->path) == 0;
    if (!written)
        fail(error, "cannot write %s: %s", file->path, strerror(errno));
    if (!written && file->temporary)
        unlink(file->temporary);
    forget_temporary(file);
    return written;
}

void output_file_abandon(struct output_file *file)
{
    if (file->stream != stdout)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    forget_temporary(file);
}
