#include "cli/preload.h"

#include "base/memory.h"
#include "base/text.h"
#include "cli/cli.h"

/* Beside the command in a build tree, and relative to it in an installation, which may move. */
static bool locate(char path[PATH_MAX])
{
    static const char *const places[] = {RECORDER_FILE, CUTRAIL_BIN_TO_LIB "/" RECORDER_FILE};
    char folder[PATH_MAX], candidate[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return false;
    folder[path_base(folder) - folder] = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (path_join(candidate, sizeof candidate, folder, places[i]) && realpath(candidate, path))
            return true;
    return false;
}

bool preload_find(char path[PATH_MAX], struct error *error)
{
    if (!locate(path))
        return fail(error,
                    "cannot find " RECORDER_FILE " beside the command or in its installation");
    return !strpbrk(path, " :") ||
           fail(error, "LD_PRELOAD cannot name %s, because of the space or colon in it", path);
}

/* Ours goes last, since some preloads, such as a sanitizer's, must come first. */
void preload_add(struct pool *pool, const char *recorder)
{
    const char *others = setting("LD_PRELOAD");
    if (!others || !strstr(others, RECORDER_FILE))
        setenv("LD_PRELOAD", others ? pool_printf(pool, "%s:%s", others, recorder) : recorder, 1);
    /* The recorder says the same, but a job's own __asan_default_options would hide that. */
    const char *options = setting("ASAN_OPTIONS");
    setenv("ASAN_OPTIONS",
           pool_printf(pool, "verify_asan_link_order=0%s%s", options ? ":" : "", options ?: ""), 1);
}
