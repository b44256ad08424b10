#include "read/kineto/header.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_DEVICES = 1024,
    MAX_LIBRARIES = 16
};

/* Empty if `object` is no object, or lacks it. */
static struct token member_of(struct token object, const char *name)
{
    struct cursor cursor = cursor_over(object);
    struct token key, value;
    if (object.size && cursor_enter(&cursor, '{'))
        while (cursor_next(&cursor, '}') && cursor_key(&cursor, &key) &&
               cursor_value(&cursor, '}', &value))
            if (token_is(key, name))
                return value;
    return (struct token){"", 0};
}

static void add_library(struct values *values, struct process *process, const char *name,
                        const char *version)
{
    if (*version && process->libraries.count < MAX_LIBRARIES)
        VEC_PUSH(&process->libraries,
                 (struct library){shared_pool_text(values->pool, name), version, "", ""});
}

/* From 12040 to "12.4". */
static const char *cuda_version(struct values *values, struct token token)
{
    uint64_t number = token_unsigned(token);
    struct short_text version;
    snprintf(version.text, sizeof version.text, "%" PRIu64 ".%" PRIu64, number / 1000,
             number % 1000 / 10);
    return number ? shared_pool_text(values->pool, version.text) : "";
}

static void read_devices(struct values *values, struct process *process, struct token list)
{
    struct cursor cursor = cursor_over(list);
    cursor_enter(&cursor, '[');
    for (struct token device; process->devices.count < MAX_DEVICES && cursor_next(&cursor, ']') &&
                              cursor_value(&cursor, ']', &device);)
        VEC_PUSH(&process->devices,
                 (struct device){
                     .index = token_unsigned(member_of(device, "id")),
                     .name = values_text(values, member_of(device, "name")),
                     .uuid = "",
                     .memory_bytes = token_unsigned(member_of(device, "totalGlobalMem")),
                     .compute_major = token_unsigned(member_of(device, "computeMajor")),
                     .compute_minor = token_unsigned(member_of(device, "computeMinor")),
                     .multiprocessors = token_unsigned(member_of(device, "numSms")),
                 });
}

static void read_distribution(struct values *values, struct process *process, struct token info)
{
    int64_t rank;
    process->has_rank = token_number(member_of(info, "rank"), 0, &rank) && rank >= 0;
    process->rank = process->has_rank ? rank : 0;
    process->world_size = token_unsigned(member_of(info, "world_size"));
    add_library(values, process, "nccl", values_text(values, member_of(info, "nccl_version")));
}

void header_read_member(struct header *header, struct values *values, struct process *process,
                        struct token key, struct token value)
{
    header->is_kineto |= token_is(key, "schemaVersion") || token_is(key, "deviceProperties");
    if (token_is(key, "baseTimeNanoseconds"))
        token_number(value, 0, &header->base_time);
    else if (token_is(key, "distributedInfo"))
        read_distribution(values, process, value);
    else if (token_is(key, "deviceProperties") || token_is(key, "computeProperties"))
        read_devices(values, process, value);
    else if (token_is(key, "host_name"))
        process->host = values_text(values, value);
    else if (token_is(key, "cuda_driver_version"))
        process->driver_cuda_version = cuda_version(values, value);
    else if (token_is(key, "cuda_runtime_version"))
        add_library(values, process, "cudart", cuda_version(values, value));
}
