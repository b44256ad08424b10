#include "format/block_decoder.h"

#include <string.h>
#include <zstd.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/vec.h"

enum {
    TYPE_LIMIT = 256,
    FIELD_LIMIT = 255,
    CELL_LIMIT = 16 << 20
};

/* A row is the fields, then the size of the blob. */
struct table {
    size_t field_count;
    size_t next_cell;
    const uint8_t *next_blob;
};

struct block_decoder {
    ZSTD_DCtx *decompressor;
    struct bytes payload;
    VEC(uint64_t) cells;
    struct table tables[TYPE_LIMIT];
    size_t record_count;
    size_t next_record;
};

struct block_decoder *block_decoder_create(void)
{
    struct block_decoder *decoder = memory_zeroed(sizeof *decoder);
    if (decoder && !(decoder->decompressor = ZSTD_createDCtx())) {
        block_decoder_destroy(decoder);
        return NULL;
    }
    return decoder;
}

void block_decoder_destroy(struct block_decoder *decoder)
{
    if (!decoder)
        return;
    ZSTD_freeDCtx(decoder->decompressor);
    bytes_finish(&decoder->payload);
    VEC_FINISH(&decoder->cells);
    free(decoder);
}

bool block_header_is_valid(const struct block_header *header)
{
    return header->magic == BLOCK_MAGIC && header->checksum == block_header_checksum(header) &&
           header->payload_size <= BLOCK_MAX_PAYLOAD && header->record_count <= BLOCK_MAX_RECORDS &&
           header->frame_size <= ZSTD_COMPRESSBOUND(BLOCK_MAX_PAYLOAD);
}

static void decode_column(struct byte_reader *reader, uint64_t *cell, size_t rows, size_t stride)
{
    struct byte_reader in = *reader; /* a local copy stays in registers */
    uint64_t coding = read_varint(&in), value = 0;
    if (coding == COLUMN_CONSTANT) {
        value = read_varint(&in);
        for (size_t row = 0; row < rows; row++)
            cell[row * stride] = value;
    } else if (coding == COLUMN_PLAIN) {
        for (size_t row = 0; row < rows; row++)
            cell[row * stride] = read_varint(&in);
    } else if (coding == COLUMN_DELTA) {
        for (size_t row = 0; row < rows; row++) {
            uint64_t zigzag = read_varint(&in);
            value += zigzag >> 1 ^ -(zigzag & 1);
            cell[row * stride] = value;
        }
    } else {
        in.failed = true;
    }
    *reader = in;
}

static bool decode_table(struct block_decoder *decoder, struct byte_reader *reader,
                         size_t rows_expected[TYPE_LIMIT])
{
    uint64_t type = read_varint(reader), rows = read_varint(reader), fields = read_varint(reader);
    if (type >= TYPE_LIMIT || !rows || rows != rows_expected[type] || fields > FIELD_LIMIT)
        return false;
    rows_expected[type] = 0;

    size_t stride = fields + 1, first = decoder->cells.count, total = first + rows * stride;
    if (total > CELL_LIMIT || !VEC_RESERVE(&decoder->cells, total))
        return false;
    decoder->cells.count = total;
    uint64_t *cells = decoder->cells.items + first;
    for (size_t column = 0; column < stride && !reader->failed; column++)
        decode_column(reader, cells + column, rows, stride);

    decoder->tables[type] = (struct table){fields, first, reader->next};
    for (size_t row = 0; row < rows && !reader->failed; row++)
        read_bytes(reader, cells[row * stride + fields]);
    return !reader->failed;
}

bool block_decoder_load(struct block_decoder *decoder, const struct block_header *header,
                        const void *frame)
{
    decoder->record_count = decoder->next_record = decoder->cells.count = 0;
    uint8_t *payload = bytes_reserve(&decoder->payload, header->payload_size);
    if (!payload || ZSTD_decompressDCtx(decoder->decompressor, payload, header->payload_size, frame,
                                        header->frame_size) != header->payload_size)
        return false;

    struct byte_reader reader = {payload, payload + header->payload_size};
    const uint8_t *order = read_bytes(&reader, header->record_count);
    if (!order)
        return false;
    size_t rows_expected[TYPE_LIMIT] = {0};
    for (size_t i = 0; i < header->record_count; i++)
        rows_expected[order[i]]++;
    while (reader.next < reader.end)
        if (!decode_table(decoder, &reader, rows_expected))
            return false;
    for (size_t type = 0; type < TYPE_LIMIT; type++)
        if (rows_expected[type])
            return false;

    decoder->record_count = header->record_count;
    return true;
}

bool block_decoder_next(struct block_decoder *decoder, struct record *record)
{
    if (decoder->next_record == decoder->record_count)
        return false;
    uint8_t type = decoder->payload.data[decoder->next_record++];
    struct table *table = &decoder->tables[type];
    const uint64_t *row = decoder->cells.items + table->next_cell;
    *record = (struct record){type, (uint32_t)table->field_count, row, table->next_blob,
                              row[table->field_count]};
    table->next_cell += table->field_count + 1;
    table->next_blob += record->blob_size;
    return true;
}
