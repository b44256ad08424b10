#include "format/ring_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum {
    MAX_RING_FILE_SIZE = (1 << 30) + RING_DATA_OFFSET,
    /* A recording that we cannot reach may be in another container, which gets this long. */
    ORPHAN_GRACE_SECONDS = 3600,
    CREATE_ATTEMPTS = 3,
};

/* Until it is locked the file looks abandoned, so another process may remove it. */
static int create_locked(const char *path)
{
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0)
            return -1;
        struct stat status;
        if (flock(fd, LOCK_EX) == 0 && fstat(fd, &status) == 0 && status.st_nlink)
            return fd;
        int cause = errno;
        close(fd);
        unlink(path);
        errno = cause;
    }
    return -1;
}

struct ring_header *ring_file_create(const char *path, uint64_t capacity, uint64_t index,
                                     const char *folder)
{
    int fd = create_locked(path);
    if (fd < 0)
        return NULL;

    /* Reserving the pages now turns a full tmpfs into an error here and not a SIGBUS later. */
    size_t size = RING_DATA_OFFSET + capacity;
    void *memory = MAP_FAILED;
    if (fallocate(fd, 0, 0, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    int cause = errno;
    close(fd);
    if (memory == MAP_FAILED) {
        unlink(path);
        errno = cause;
        return NULL;
    }
    /* A forked child must not keep the lock alive. */
    madvise(memory, size, MADV_DONTFORK);
    memset(memory, 0, size);
    return ring_init(memory, capacity, index, folder);
}

static bool is_ring(const struct ring_header *ring, size_t file_size)
{
    return memcmp(ring->magic, RING_MAGIC, sizeof ring->magic) == 0 &&
           ring->version <= FORMAT_VERSION && ring->data_offset == RING_DATA_OFFSET &&
           ring->capacity == file_size - RING_DATA_OFFSET && ring->capacity >= RING_MIN_CAPACITY &&
           (ring->capacity & (ring->capacity - 1)) == 0;
}

static struct ring_header *snapshot(int fd, const struct stat *status, struct bytes *copy)
{
    size_t size = (size_t)status->st_size, alignment = _Alignof(struct ring_header);
    if (!S_ISREG(status->st_mode) || size <= RING_DATA_OFFSET || size > MAX_RING_FILE_SIZE)
        return NULL;
    bytes_clear(copy);
    uint8_t *memory = bytes_reserve(copy, size + alignment);
    if (!memory)
        return NULL;
    memory += -(uintptr_t)memory % alignment;

    /* The head is read before the data and the tail after it. The bytes between the two were
     * then committed before the copy and not reused during it. */
    struct ring_header *ring = (struct ring_header *)memory;
    size_t data_size = size - RING_DATA_OFFSET, tail_offset = offsetof(struct ring_header, tail);
    if (file_read_at(fd, memory, RING_DATA_OFFSET, 0) != RING_DATA_OFFSET || !is_ring(ring, size) ||
        file_read_at(fd, memory + RING_DATA_OFFSET, data_size, RING_DATA_OFFSET) != data_size ||
        file_read_at(fd, memory + tail_offset, sizeof ring->tail, tail_offset) != sizeof ring->tail)
        return NULL;
    if (ring->tail > ring->head)
        ring->tail = ring->head;
    ring->folder[sizeof ring->folder - 1] = '\0';
    return ring;
}

static int open_ring(const char *path, struct stat *status)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, status) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool has_owner(int fd)
{
    return flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool ring_file_has_owner(const char *path)
{
    struct stat status;
    int fd = open_ring(path, &status);
    bool owned = fd >= 0 && has_owner(fd);
    if (fd >= 0)
        close(fd);
    return owned;
}

struct ring_header *ring_file_snapshot(const char *path, struct bytes *copy)
{
    struct stat status;
    int fd = open_ring(path, &status);
    if (fd < 0)
        return NULL;
    struct ring_header *ring = snapshot(fd, &status, copy);
    close(fd);
    return ring;
}

static bool save_in_recording(const struct ring_header *ring, const char *name)
{
    char path[PATH_MAX];
    if (!path_join(path, sizeof path, ring->folder, name))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool saved = file_write(fd, ring, RING_DATA_OFFSET + ring->capacity);
    saved = close(fd) == 0 && saved;
    if (!saved)
        unlink(path);
    return saved;
}

/* The magic is written last, so a process that was killed before that left nothing to save. */
static bool is_half_made(int fd)
{
    char first = 0;
    file_read_at(fd, &first, 1, 0);
    return !first;
}

static void rescue(const char *path, struct bytes *copy)
{
    struct stat status;
    int fd = open_ring(path, &status);
    if (fd < 0)
        return;
    if (status.st_uid == geteuid() && !has_owner(fd)) {
        const struct ring_header *ring = snapshot(fd, &status, copy);
        if ((ring && save_in_recording(ring, path_base(path))) || is_half_made(fd) ||
            time(NULL) - status.st_mtime > ORPHAN_GRACE_SECONDS)
            unlink(path);
    }
    close(fd);
}

void ring_files_rescue(const char *ring_folder)
{
    DIR *folder = opendir(ring_folder);
    if (!folder)
        return;
    struct bytes copy = {0};
    char path[PATH_MAX];
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, RING_FILE_PREFIX) &&
            text_ends_with(entry->d_name, RING_FILE_SUFFIX) &&
            path_join(path, sizeof path, ring_folder, entry->d_name))
            rescue(path, &copy);
    bytes_finish(&copy);
    closedir(folder);
}
