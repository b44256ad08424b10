#include "format/block_encoder.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/memory.h"
#include "format/layout.h"

enum {
    COMPRESSION_LEVEL = 1
};

/* The records of one type. A row is the fields, then the size of the blob. */
struct table {
    size_t row_count;
    size_t field_count;
    struct bytes rows;
    struct bytes blobs;
};

struct block_encoder {
    struct table tables[RECORD_TYPE_COUNT];
    struct bytes order; /* one type per record */
    size_t size;
    bool failed;
    struct bytes payload;
    ZSTD_CCtx *compressor;
};

struct block_encoder *block_encoder_create(void)
{
    struct block_encoder *encoder = memory_zeroed(sizeof *encoder);
    if (!encoder)
        return NULL;
    encoder->compressor = ZSTD_createCCtx();
    if (!encoder->compressor) {
        block_encoder_destroy(encoder);
        return NULL;
    }
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_checksumFlag, 1);
    return encoder;
}

void block_encoder_destroy(struct block_encoder *encoder)
{
    if (!encoder)
        return;
    for (size_t type = 0; type < RECORD_TYPE_COUNT; type++) {
        bytes_finish(&encoder->tables[type].rows);
        bytes_finish(&encoder->tables[type].blobs);
    }
    bytes_finish(&encoder->order);
    bytes_finish(&encoder->payload);
    ZSTD_freeCCtx(encoder->compressor);
    free(encoder);
}

void block_encoder_add(struct block_encoder *encoder, const struct record *record)
{
    struct table *table = &encoder->tables[record->type];
    size_t fields_size = record->field_count * sizeof(uint64_t);
    uint64_t blob_size = record->blob_size;
    uint8_t *row = bytes_reserve(&table->rows, fields_size + sizeof blob_size);
    uint8_t *type = bytes_reserve(&encoder->order, 1);
    if (!row || !type || (table->row_count && table->field_count != record->field_count)) {
        encoder->failed = true;
        return;
    }
    if (fields_size)
        memcpy(row, record->fields, fields_size);
    memcpy(row + fields_size, &blob_size, sizeof blob_size);
    bytes_append(&table->blobs, record->blob, record->blob_size);
    *type = (uint8_t)record->type;

    table->rows.size += fields_size + sizeof blob_size;
    table->field_count = record->field_count;
    table->row_count++;
    encoder->order.size++;
    encoder->size += fields_size + sizeof blob_size + blob_size;
    encoder->failed |= table->blobs.failed;
}

size_t block_encoder_count(const struct block_encoder *encoder)
{
    return encoder->order.size;
}

size_t block_encoder_size(const struct block_encoder *encoder)
{
    return encoder->size;
}

static void encode_column(struct bytes *payload, const struct table *table, size_t column,
                          bool delta)
{
    const uint64_t *cells = (const uint64_t *)table->rows.data + column;
    size_t stride = table->field_count + 1, same = 1;
    while (same < table->row_count && cells[same * stride] == cells[0])
        same++;
    if (same == table->row_count) {
        bytes_append_varint(payload, COLUMN_CONSTANT);
        bytes_append_varint(payload, cells[0]);
        return;
    }

    bytes_append_varint(payload, delta ? COLUMN_DELTA : COLUMN_PLAIN);
    uint8_t *out = bytes_reserve(payload, table->row_count * VARINT_MAX_SIZE);
    if (!out)
        return;
    uint64_t previous = 0;
    for (size_t row = 0; row < table->row_count; row++) {
        uint64_t value = cells[row * stride], step = value - previous;
        out = varint_put(out, delta ? step << 1 ^ -(step >> 63) : value);
        previous = value;
    }
    payload->size = out - payload->data;
}

static void encode_table(struct bytes *payload, uint32_t type, const struct table *table)
{
    uint64_t deltas = record_schema(type)->deltas;
    bytes_append_varint(payload, type);
    bytes_append_varint(payload, table->row_count);
    bytes_append_varint(payload, table->field_count);
    for (size_t column = 0; column <= table->field_count; column++)
        encode_column(payload, table, column, deltas >> column & 1);
    bytes_append(payload, table->blobs.data, table->blobs.size);
}

static bool compress(struct block_encoder *encoder, uint64_t time, struct bytes *out)
{
    const struct bytes *payload = &encoder->payload;
    size_t bound = ZSTD_compressBound(payload->size);
    uint8_t *block = bytes_reserve(out, sizeof(struct block_header) + bound);
    if (!block)
        return false;
    size_t frame_size = ZSTD_compress2(encoder->compressor, block + sizeof(struct block_header),
                                       bound, payload->data, payload->size);
    if (ZSTD_isError(frame_size))
        return false;

    struct block_header header = {BLOCK_MAGIC, (uint32_t)frame_size, (uint32_t)payload->size,
                                  (uint32_t)encoder->order.size, time};
    header.checksum = block_header_checksum(&header);
    memcpy(block, &header, sizeof header);
    out->size += sizeof header + frame_size;
    return true;
}

bool block_encoder_seal(struct block_encoder *encoder, uint64_t time, struct bytes *out)
{
    bytes_clear(&encoder->payload);
    bytes_append(&encoder->payload, encoder->order.data, encoder->order.size);
    for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++) {
        struct table *table = &encoder->tables[type];
        if (table->row_count)
            encode_table(&encoder->payload, type, table);
        table->row_count = 0;
        bytes_clear(&table->rows);
        bytes_clear(&table->blobs);
    }
    bool sealed = !encoder->failed && !encoder->payload.failed && compress(encoder, time, out);
    bytes_clear(&encoder->order);
    encoder->size = 0;
    encoder->failed = false;
    return sealed;
}
