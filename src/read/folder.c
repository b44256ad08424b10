#include "read/folder.h"

#include <dirent.h>

#include "base/text.h"

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

text_list folder_list(struct pool *pool, const char *folder, const char *prefix, const char *suffix)
{
    text_list paths = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return paths;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!text_equal(name, ".") && !text_equal(name, "..") && text_starts_with(name, prefix) &&
            text_ends_with(name, suffix))
            VEC_PUSH(&paths, pool_printf(pool, "%s/%s", folder, name));
    }
    closedir(listing);
    VEC_SORT(&paths, by_version);
    return paths;
}
