#include "recorder/writer/first_failures.h"

#include "base/hash.h"

enum {
    MAX_KINDS = 16
};

static void write_references(struct first_failures *failures, const struct definitions *definitions,
                             const struct record *record);

static void write_definition(struct first_failures *failures, const struct definitions *definitions,
                             uint64_t id)
{
    struct record record;
    if (map_get(&failures->written, id) || !definitions_find(definitions, id, &record) ||
        !map_put(&failures->written, id, true))
        return;
    write_references(failures, definitions, &record);
    failures->write(&record);
}

static void write_references(struct first_failures *failures, const struct definitions *definitions,
                             const struct record *record)
{
    const struct record_schema *schema = record_schema(record->type);
    for (uint32_t fields = schema->references; fields; fields &= fields - 1)
        write_definition(failures, definitions, record->fields[__builtin_ctz(fields)]);
    for (size_t i = 0; schema->blob_of_ids && i < record->blob_size / sizeof(uint32_t); i++)
        write_definition(failures, definitions, ((const uint32_t *)record->blob)[i]);
}

void first_failures_see(struct first_failures *failures, const struct definitions *definitions,
                        const struct call_record *call, unsigned segment)
{
    struct record api;
    if (failures->kinds.count == MAX_KINDS || !definitions_find(definitions, call->api, &api))
        return;
    /* By the text, since each thread and epoch has an ID of its own for it. */
    uint64_t kind = hash_mix(hash_bytes(api.blob, api.blob_size), call->result);
    if (map_get(&failures->kinds, kind) || !map_put(&failures->kinds, kind, true))
        return;
    struct first_failure_record body = {segment, *call};
    struct record record = RECORD_OF(RECORD_FIRST_FAILURE, body, NULL, 0);
    write_references(failures, definitions, &record);
    failures->write(&record);
}
