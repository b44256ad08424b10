#include "output/output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static FILE *open_temporary(struct output_file *file)
{
    if (asprintf(&file->temporary, "%s.partial-XXXXXX", file->path) < 0) {
        file->temporary = NULL;
        return NULL;
    }
    int fd = mkstemp(file->temporary);
    if (fd < 0)
        return NULL;
    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, 0666 & ~mask);
    return fdopen(fd, "w");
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
    free(file->temporary);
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
    free(file->temporary);
    return written;
}

void output_file_abandon(struct output_file *file)
{
    if (file->stream != stdout)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
}
