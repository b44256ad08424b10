#include "format/block_encoder.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/memory.h"
#include "format/layout.h"

enum {
    COMPRESSION_LEVEL = 1
};

/* A column is written out only from when it is seen to vary, and most never do. */
struct table {
    size_t row_count;
    size_t field_count;
    uint64_t varying;                     /* one bit for each column */
    uint64_t deltas;                      /* likewise */
    uint64_t last[RECORD_MAX_FIELDS + 1]; /* the fields, then the size of the blob */
    struct bytes columns[RECORD_MAX_FIELDS + 1];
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
        for (size_t column = 0; column <= RECORD_MAX_FIELDS; column++)
            bytes_finish(&encoder->tables[type].columns[column]);
        bytes_finish(&encoder->tables[type].blobs);
    }
    bytes_finish(&encoder->order);
    bytes_finish(&encoder->payload);
    ZSTD_freeCCtx(encoder->compressor);
    free(encoder);
}

/* Most cells take one byte or two, at random, and a branch between those would be mispredicted. */
static inline void append_cell(struct bytes *column, bool delta, uint64_t value, uint64_t previous)
{
    uint64_t step = value - previous, cell = delta ? step << 1 ^ -(step >> 63) : value;
    size_t size = column->size;
    if (cell >= 1 << 14 || size + 2 > column->capacity) {
        bytes_append_varint(column, cell);
        return;
    }
    unsigned more = cell >= 0x80;
    uint16_t pair = (cell & 0x7f) | more << 7 | (cell >> 7) << 8;
    memcpy(column->data + size, &pair, sizeof pair);
    column->size = size + 1 + more;
}

static inline uint64_t value_in(const struct record *record, size_t column)
{
    return column < record->field_count ? record->fields[column] : record->blob_size;
}

static inline void append_cells(struct table *table, uint64_t columns, const struct record *record)
{
    /* Local copies stay in registers across the stores of bytes. */
    const struct record row = *record;
    const uint64_t deltas = table->deltas;
    for (; columns; columns &= columns - 1) {
        size_t column = __builtin_ctzll(columns);
        uint64_t value = value_in(&row, column), previous = table->last[column];
        table->last[column] = value;
        append_cell(&table->columns[column], deltas >> column & 1, value, previous);
    }
}

/* Writes out the columns that have been constant until this record. */
__attribute__((cold)) static void begin_varying(struct table *table, const struct record *record)
{
    for (size_t column = 0; column <= record->field_count; column++) {
        uint64_t before = table->last[column];
        if (before == value_in(record, column))
            continue;
        for (size_t row = 0; row < table->row_count; row++)
            append_cell(&table->columns[column], table->deltas >> column & 1, before,
                        row ? before : 0);
        table->varying |= UINT64_C(1) << column;
        append_cells(table, UINT64_C(1) << column, record);
    }
}

static void begin_table(struct table *table, const struct record *record)
{
    table->field_count = record->field_count;
    table->deltas = record_schema(record->type)->deltas;
    for (size_t column = 0; column <= record->field_count; column++)
        table->last[column] = value_in(record, column);
}

void block_encoder_add(struct block_encoder *encoder, const struct record *record)
{
    struct table *table = &encoder->tables[record->type];
    size_t count = record->field_count;
    uint8_t *type = bytes_reserve(&encoder->order, 1);
    if (!type || count > RECORD_MAX_FIELDS || (table->row_count && table->field_count != count)) {
        encoder->failed = true;
        return;
    }
    *type = (uint8_t)record->type;
    encoder->order.size++;
    encoder->size += (count + 1) * sizeof(uint64_t) + record->blob_size;

    if (!table->row_count)
        begin_table(table, record);
    append_cells(table, table->varying, record);
    if (table->last[count] != record->blob_size ||
        (count && memcmp(table->last, record->fields, count * sizeof(uint64_t)) != 0))
        begin_varying(table, record);
    if (record->blob_size)
        bytes_append(&table->blobs, record->blob, record->blob_size);
    table->row_count++;
}

size_t block_encoder_count(const struct block_encoder *encoder)
{
    return encoder->order.size;
}

size_t block_encoder_size(const struct block_encoder *encoder)
{
    return encoder->size;
}

static void move_bytes(struct bytes *payload, struct bytes *bytes)
{
    bytes_append(payload, bytes->data, bytes->size);
    payload->failed |= bytes->failed;
    bytes_clear(bytes);
}

static void move_table(struct bytes *payload, uint32_t type, struct table *table)
{
    bytes_append_varint(payload, type);
    bytes_append_varint(payload, table->row_count);
    bytes_append_varint(payload, table->field_count);
    for (size_t column = 0; column <= table->field_count; column++) {
        if (table->varying >> column & 1) {
            bytes_append_varint(payload, table->deltas >> column & 1 ? COLUMN_DELTA : COLUMN_PLAIN);
            move_bytes(payload, &table->columns[column]);
        } else {
            bytes_append_varint(payload, COLUMN_CONSTANT);
            bytes_append_varint(payload, table->last[column]);
        }
    }
    move_bytes(payload, &table->blobs);
    table->row_count = table->varying = 0;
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
    for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
        if (encoder->tables[type].row_count)
            move_table(&encoder->payload, type, &encoder->tables[type]);
    bool sealed = !encoder->failed && !encoder->payload.failed && compress(encoder, time, out);
    bytes_clear(&encoder->order);
    encoder->size = 0;
    encoder->failed = false;
    return sealed;
}
