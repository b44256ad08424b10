/* The checks that need no job. */
#include <errno.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/doctor/checks.h"
#include "cli/preload.h"
#include "format/ring_file.h"
#include "format/support.h"

enum {
    /* Four threads' rings at the default size. */
    RING_ROOM = 8 << 20,
    LITTLE_DISK = 256 << 20
};

struct diagnosis check_rival(struct pool *pool)
{
    static const struct {
        const char *variable, *loss;
        enum health health;
    } hooks[] = {{"CUDA_INJECTION64_PATH", "GPU times", BROKEN},
                 {"NVTX_INJECTION64_PATH", "NVTX ranges", IMPAIRED}};
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        const char *tool = setting(hooks[i].variable);
        if (tool && !text_equal(path_base(tool), RECORDER_FILE))
            return (struct diagnosis){hooks[i].health,
                                      pool_printf(pool, "%s names %s, so cutrail would have no %s",
                                                  hooks[i].variable, tool, hooks[i].loss),
                                      pool_printf(pool,
                                                  "Run the job outside that tool, or unset %s.",
                                                  hooks[i].variable)};
    }
    return (struct diagnosis){HEALTHY, "none is injected"};
}

static uint64_t free_bytes(const struct statfs *space)
{
    return (uint64_t)space->f_bavail * space->f_bsize;
}

struct diagnosis check_tmpfs(struct pool *pool)
{
    static const char remedy[] = "Name a tmpfs with room in CUTRAIL_RING_DIR, or start the "
                                 "container with --shm-size=1g.";
    static const char loss[] = "so a kill would lose the last 100 ms of calls";
    const char *folder = setting("CUTRAIL_RING_DIR") ?: RING_DEFAULT_FOLDER;
    struct statfs space;
    if (statfs(folder, &space) != 0 || access(folder, W_OK | X_OK) != 0)
        return (struct diagnosis){
            IMPAIRED, pool_printf(pool, "cannot use %s (%s), %s", folder, strerror(errno), loss),
            remedy};
    const char *room =
        pool_printf(pool, "%s has %s free", folder, bytes_text(free_bytes(&space)).text);
    if (free_bytes(&space) < TMPFS_LEFT_FOR_THE_JOB + RING_ROOM)
        return (struct diagnosis){IMPAIRED, pool_printf(pool, "%s, %s", room, loss), remedy};
    if (space.f_type != TMPFS_MAGIC)
        return (struct diagnosis){
            IMPAIRED,
            pool_printf(pool, "%s is not a tmpfs, so launches may wait for its disk", folder),
            remedy};
    return (struct diagnosis){HEALTHY, room};
}

/* The recorder would make the rest of the path, but a check should leave nothing behind. */
static const char *nearest_that_exists(struct pool *pool, const char *path)
{
    while (access(path, F_OK) != 0 && errno == ENOENT && !text_equal(path, ".")) {
        const char *slash = strrchr(path, '/');
        path = !slash ? "." : pool_intern(pool, path, slash == path ? 1 : slash - path);
    }
    return path;
}

struct diagnosis check_output_folder(struct pool *pool)
{
    const char *named = setting("CUTRAIL_DIR"), *folder = nearest_that_exists(pool, named ?: ".");
    const char *name = named ?: "the current folder";
    /* Only a write shows a quota, or a server that denies what the mode allows. */
    char probe[PATH_MAX];
    struct statfs space;
    errno = ENAMETOOLONG;
    if (!path_join(probe, sizeof probe, folder, ".cutrail-XXXXXX") || !mkdtemp(probe) ||
        rmdir(probe) != 0 || statfs(folder, &space) != 0)
        return (struct diagnosis){
            BROKEN, pool_printf(pool, "cannot write in %s: %s", name, strerror(errno)),
            "Name another folder in CUTRAIL_DIR, or with cutrail run -o."};
    const char *room =
        pool_printf(pool, "%s has %s free", name, bytes_text(free_bytes(&space)).text);
    if (free_bytes(&space) < LITTLE_DISK)
        return (struct diagnosis){
            IMPAIRED, room,
            "A recording takes an eighth of it. Free some space to keep a longer window."};
    return (struct diagnosis){HEALTHY, room};
}
