#include "link/debug_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "base/vec.h"
#include "format/elf_symbols.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

enum {
    MAX_NESTING = 256
};

struct unit_range {
    Dwarf_Addr start, end;
    Dwarf_Die unit;
    Dwarf_Die contents; /* the same, unless the unit was split off into a .dwo file */
};

struct debug_file {
    Elf *elf;
    Dwarf *dwarf;
    VEC(struct unit_range) ranges;
    struct map places; /* by address */
};

typedef VEC(Dwarf_Die) die_list;

static bool has_build_id(Elf *elf, const char *build_id)
{
    const void *bits;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bits);
    char text[BUILD_ID_TEXT_SIZE] = "";
    for (ssize_t i = 0; i < size && 2 * i + 2 < BUILD_ID_TEXT_SIZE; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bits)[i]);
    return size > 0 && text_equal(text, build_id);
}

/* The path comes from a recording, so it may name anything. */
static Elf *open_elf(const char *path, const char *build_id)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);
    if (elf && (!has_build_id(elf, build_id) || elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

static bool try_file(struct debug_file *file, const char *path, const char *build_id)
{
    file->elf = open_elf(path, build_id);
    file->dwarf = file->elf ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
    if (!file->dwarf) {
        elf_end(file->elf);
        file->elf = NULL;
    }
    return file->dwarf;
}

/* Looks where GDB does. libdwfl would too, but it goes on to ask debuginfod servers. */
static bool find_dwarf(struct debug_file *file, struct pool *pool, const char *path,
                       const char *build_id)
{
    if (strlen(build_id) < 2)
        return false;
    if (try_file(file, path, build_id) ||
        try_file(file,
                 pool_printf(pool, SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id,
                             build_id + 2),
                 build_id))
        return true;
    Elf *stripped = open_elf(path, build_id);
    GElf_Word checksum;
    const char *link = stripped ? dwelf_elf_gnu_debuglink(stripped, &checksum) : NULL;
    int folder = (int)(path_base(path) - path);
    bool found =
        link && (try_file(file, pool_printf(pool, "%.*s%s", folder, path, link), build_id) ||
                 try_file(file, pool_printf(pool, "%.*s.debug/%s", folder, path, link), build_id));
    elf_end(stripped);
    return found;
}

/* Clang writes no .debug_aranges, so the units themselves are asked. */
static void index_units(struct debug_file *file)
{
    struct unit_range range;
    uint8_t type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(file->dwarf, unit, &unit, NULL, &type, &range.unit,
                                                &range.contents) == 0;) {
        if (type != DW_UT_skeleton || !range.contents.addr)
            range.contents = range.unit;
        Dwarf_Addr base;
        ptrdiff_t next = 0;
        while ((next = dwarf_ranges(&range.unit, next, &base, &range.start, &range.end)) > 0)
            /* The linker leaves the code that it discarded at address zero. */
            if (range.start)
                VEC_PUSH(&file->ranges, range);
    }
}

static struct debug_file *file_for(struct debug_lines *lines, const char *path,
                                   const char *build_id)
{
    uint64_t key = hash_mix(hash_text(path), hash_text(build_id));
    struct debug_file *file = map_get_pointer(&lines->files, key);
    if (file)
        return file;
    file = pool_allocate(&lines->pool, sizeof *file);
    map_put_pointer(&lines->files, key, file);
    if (find_dwarf(file, &lines->pool, path, build_id))
        index_units(file);
    return file;
}

static bool is_function(Dwarf_Die *die)
{
    return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}

/* Lists the functions around `address`, innermost first. dwarf_getscopes would miss a lambda, whose
 * entry lies inside that of a function which does not cover its code. */
static bool find_functions(Dwarf_Die *parent, Dwarf_Addr address, unsigned depth, die_list *found)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return false;
    do {
        Dwarf_Addr start;
        bool discarded = dwarf_lowpc(&die, &start) == 0 && start == 0;
        bool covers = !discarded && dwarf_haspc(&die, address) > 0;
        if (find_functions(&die, address, depth + 1, found) || covers) {
            bool has_outermost =
                found->count && dwarf_tag(&found->items[found->count - 1]) == DW_TAG_subprogram;
            if (is_function(&die) && !has_outermost)
                VEC_PUSH(found, die);
            return true;
        }
    } while (dwarf_siblingof(&die, &die) == 0);
    return false;
}

/* Takes "." and ".." out of an absolute path, in place. */
static void simplify(char *path)
{
    char *out = path;
    for (const char *part = path; *part;) {
        size_t length = 1 + strcspn(part + 1, "/");
        if (length == 3 && text_starts_with(part, "/.."))
            out = memrchr(path, '/', out - path) ?: path;
        else if (length > 2 || (length == 2 && part[1] != '.'))
            out = (char *)memmove(out, part, length) + length;
        part += length;
    }
    *out = '\0';
}

static const char *full_path(struct pool *pool, Dwarf_Die *unit, const char *file)
{
    if (!file)
        return "";
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char path[PATH_MAX];
    if (*file == '/' || !folder || *folder != '/' || !path_join(path, sizeof path, folder, file))
        text_copy(path, sizeof path, file);
    if (*path == '/')
        simplify(path);
    return pool_text(pool, path);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static struct debug_place place_of_call(struct pool *pool, struct unit_range *range,
                                        Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    const char *file = NULL;
    if (dwarf_getsrcfiles(&range->unit, &files, NULL) == 0)
        file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
    return (struct debug_place){full_path(pool, &range->unit, file), "",
                                (uint32_t)number_of(inlined, DW_AT_call_line)};
}

static const struct debug_places *read_places(struct pool *pool, struct unit_range *range,
                                              Dwarf_Addr address)
{
    Dwarf_Line *row = dwarf_getsrc_die(&range->unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return NULL;
    die_list functions = {0};
    find_functions(&range->contents, address, 0, &functions);

    size_t count = functions.count ?: 1;
    struct debug_places *places =
        pool_allocate(pool, sizeof *places + count * sizeof(struct debug_place));
    places->count = count;
    places->items[0] = (struct debug_place){
        full_path(pool, &range->unit, dwarf_linesrc(row, NULL, NULL)), "", (uint32_t)line};
    for (size_t i = 0; i < functions.count; i++) {
        if (i)
            places->items[i] = place_of_call(pool, range, &functions.items[i - 1]);
        places->items[i].function = pool_text(pool, dwarf_diename(&functions.items[i]) ?: "");
    }
    VEC_FINISH(&functions);
    return places;
}

const struct debug_places *debug_lines_find(struct debug_lines *lines, const char *path,
                                            const char *build_id, uint64_t address)
{
    static const struct debug_places none;
    struct debug_file *file = file_for(lines, path, build_id);
    if (!file->dwarf)
        return &none;
    const struct debug_places *places = map_get_pointer(&file->places, address);
    if (places)
        return places;
    /* The return address may belong to the next line, or the next function. */
    Dwarf_Addr call = address - 1;
    VEC_EACH(range, &file->ranges)
        if (!places && range->start <= call && call < range->end)
            places = read_places(&lines->pool, range, call);
    map_put_pointer(&file->places, address, places ?: &none);
    return places ?: &none;
}

void debug_lines_finish(struct debug_lines *lines)
{
    MAP_EACH(entry, &lines->files) {
        struct debug_file *file = map_entry_pointer(entry);
        dwarf_end(file->dwarf);
        elf_end(file->elf);
        VEC_FINISH(&file->ranges);
        map_finish(&file->places);
    }
    map_finish(&lines->files);
    pool_finish(&lines->pool);
}
