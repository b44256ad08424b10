#include "output/export/transfer.h"

#include <ctype.h>
#include <jansson.h>

#include "base/memory.h"
#include "base/text.h"

static const char *const kind_names[TRANSFER_KIND_COUNT] = {
    [TRANSFER_NONE] = "none",
    [TRANSFER_UNKNOWN] = "unknown",
    [TRANSFER_ALL_REDUCE] = "all_reduce",
    [TRANSFER_ALL_GATHER] = "all_gather",
    [TRANSFER_REDUCE_SCATTER] = "reduce_scatter",
    [TRANSFER_ALL_TO_ALL] = "all_to_all",
    [TRANSFER_BROADCAST] = "broadcast",
    [TRANSFER_REDUCE] = "reduce",
    [TRANSFER_GATHER] = "gather",
    [TRANSFER_SCATTER] = "scatter",
    [TRANSFER_SEND] = "send",
    [TRANSFER_RECEIVE] = "recv",
};

const char *transfer_kind_name(enum transfer_kind kind)
{
    return kind_names[kind];
}

static void fold(char *out, size_t size, const char *name)
{
    size_t length = 0;
    for (; *name && length + 1 < size; name++)
        if (*name != '_')
            out[length++] = (char)tolower((unsigned char)*name);
    out[length] = '\0';
}

/* The enumeration has the longer names first, so "reduce" does not take "all_reduce". */
static enum transfer_kind kind_in(const char *name)
{
    char folded[64], wanted[16];
    fold(folded, sizeof folded, name);
    if (strstr(folded, "sendrecv"))
        return TRANSFER_UNKNOWN;
    for (enum transfer_kind kind = TRANSFER_UNKNOWN + 1; kind < TRANSFER_KIND_COUNT; kind++) {
        fold(wanted, sizeof wanted, kind_names[kind]);
        if (strstr(folded, wanted))
            return kind;
    }
    return TRANSFER_UNKNOWN;
}

static enum transfer_kind kind_of_operator(const struct operator_path *path)
{
    enum transfer_kind kind = TRANSFER_UNKNOWN;
    for (size_t i = path ? path->depth : 0; kind == TRANSFER_UNKNOWN && i-- > 0;)
        if (text_starts_with(path->names[i], "nccl") || text_starts_with(path->names[i], "c10d::"))
            kind = kind_in(path->names[i]);
    return kind;
}

/* Of PyTorch's scalar types. Zero if it is unknown. */
static int64_t width_of(const char *type)
{
    static const struct {
        const char *name;
        int64_t width;
    } types[] = {{"Bool", 1},   {"Byte", 1},        {"Char", 1},         {"Short", 2},
                 {"Half", 2},   {"BFloat16", 2},    {"Int", 4},          {"Float", 4},
                 {"Long", 8},   {"Double", 8},      {"UInt16", 2},       {"UInt32", 4},
                 {"UInt64", 8}, {"ComplexHalf", 4}, {"ComplexFloat", 8}, {"ComplexDouble", 16}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(type, types[i].name))
            return types[i].width;
    return text_starts_with(type, "Float8");
}

static const char *text_member(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void read_details(struct pool *pool, const char *text, struct transfer *transfer)
{
    json_t *details = json_loads(text, 0, NULL);
    const json_t *count = json_object_get(details, "In msg nelems");
    const char *group = text_member(details, "Process Group Name");
    int64_t width = width_of(text_member(details, "dtype")), elements = json_integer_value(count);
    int64_t group_size = json_integer_value(json_object_get(details, "Group size"));
    bool sized = json_is_integer(count) && width && elements >= 0 && elements <= INT64_MAX / width;
    *transfer = (struct transfer){
        kind_in(text_member(details, "Collective name")), sized ? elements * width : -1,
        *group ? pool_text(pool, group) : NULL, group_size > 0 ? group_size : 0, -1};
    json_decref(details);
}

/* From the arguments that torch.profiler gives an NCCL kernel. */
static struct transfer from_details(struct exporter *exporter, const char *details)
{
    struct transfer *transfer = map_get_pointer(&exporter->transfers, (uintptr_t)details);
    if (!transfer) {
        transfer = pool_allocate(exporter->pool, sizeof *transfer);
        read_details(exporter->pool, details, transfer);
        map_put_pointer(&exporter->transfers, (uintptr_t)details, transfer);
    }
    return *transfer;
}

struct transfer transfer_of(struct exporter *exporter, const struct linked_op *linked)
{
    struct transfer transfer = {TRANSFER_NONE, .bytes = -1, .peer = -1};
    const char *name = export_op_name(exporter, linked->op);
    if (!strstr(name, "ncclKernel") && !strstr(name, "ncclDevKernel"))
        return transfer;
    if (linked->op->details)
        transfer = from_details(exporter, linked->op->details);
    if (transfer.kind <= TRANSFER_UNKNOWN)
        transfer.kind = kind_of_operator(linked->attribution.operator_path);
    /* One kernel serves several collectives, so its name is the last resort. */
    if (transfer.kind == TRANSFER_UNKNOWN)
        transfer.kind = kind_in(name);
    return transfer;
}
