/* Looks up names and error texts. */
#include "sim_names.h"

#include <stddef.h>

/* Programs such as PyTorch match on some of these words. */
static const struct sim_name error_texts[] = {
    {0, "no error"},
    {1, "invalid argument"},
    {2, "out of memory"},
    {3, "initialization error"},
    {9, "invalid configuration argument"},
    {98, "invalid device function"},
    {101, "invalid device ordinal"},
    {201, "invalid device context"},
    {400, "invalid resource handle"},
    {500, "named symbol not found"},
    {600, "device not ready"},
    {700, "an illegal memory access was encountered"},
    {801, "operation not supported"},
    {900, "operation not permitted when stream is capturing"},
    {901, "operation failed due to a previous error during capture"},
    {902, "operation would result in a merge of separate capture sequences"},
    {903, "capture was not ended in the same stream as it began"},
    {904, "capturing stream has unjoined work"},
    {905, "dependency created on uncaptured work in another stream"},
    {906, "operation would make the legacy stream depend on a capturing blocking stream"},
    {907, "operation not permitted on an event last recorded in a capturing stream"},
    {908, "attempt to terminate a thread-local capture sequence from another thread"},
    {0, NULL},
};

const char *sim_name_of(const struct sim_name *table, int value)
{
    while (table->name && table->value != value)
        table++;
    return table->name;
}

const char *sim_error_text(int code)
{
    return sim_name_of(error_texts, code);
}
