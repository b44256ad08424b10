/* Finds the functions around some addresses in an ELF file.
 * It streams the file and keeps no index: PyTorch's tables hold half a million symbols. */
#pragma once

#include "base/bytes.h"

enum {
    BUILD_ID_TEXT_SIZE = 65
};

struct symbol_query {
    uint64_t address;
    bool found;
    size_t name_offset;
};

/* `queries` are sorted by address. Names are appended to `names`, each ending in a zero.
 * Nothing is found if the file does not have `build_id`, unless that is empty. */
void elf_symbols_find(const char *path, const char *build_id, struct symbol_query *queries,
                      size_t count, struct bytes *names);

/* Writes the GNU build ID among these notes in hexadecimal. False if they hold none. */
bool elf_notes_build_id(const void *notes, size_t size, size_t alignment,
                        char out[BUILD_ID_TEXT_SIZE]);
