/* A snapshot of the loaded modules, which can be searched without the loader's lock. */
#pragma once

#include <link.h>
#include <stdint.h>

#include "base/vec.h"
#include "format/elf_symbols.h"

enum {
    MODULE_MAX_SEGMENTS = 12
};

struct address_range {
    uintptr_t start, end;
};

struct module {
    struct address_range extent;
    uintptr_t bias;         /* added to the file's addresses */
    uintptr_t unwind_index; /* .eh_frame_hdr, or zero */
    struct address_range readable[MODULE_MAX_SEGMENTS];
    bool is_program;
    char *path;
    char build_id[BUILD_ID_TEXT_SIZE];
};

/* A zeroed one is empty. */
struct module_list {
    VEC(struct module) modules; /* in load order */
    unsigned long long loads, unloads;
};

enum module_change {
    MODULES_SAME,
    MODULES_LOADED,
    MODULES_UNLOADED
};

static inline bool range_contains(struct address_range range, uintptr_t address)
{
    return address - range.start < range.end - range.start;
}

/* dl_iterate_phdr, safe across a fork. */
void modules_visit(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument);

/* Cheap when nothing has changed. */
enum module_change module_list_refresh(struct module_list *list);
void module_list_finish(struct module_list *list);
const struct module *module_list_find(const struct module_list *list, uintptr_t address);
/* The first module whose file name begins like this. */
const struct module *module_list_find_named(const struct module_list *list, const char *prefix);
/* A dlopen handle, if the module is still loaded. */
void *module_open(const struct module *module);
