/* Feeds the leftover ring of a killed process to the reader. The input is a count of blows, those
 * as varint pairs of an offset and a word, then records. The records fill an honest ring across its
 * wrap, with the last call left open, and each blow then overwrites a word of the file. */
#include "format/ring.h"
#include "recording_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    MAX_BLOWS = 16,
    BEFORE_THE_WRAP = 1024
};

static struct {
    _Alignas(64) uint8_t bytes[RING_DATA_OFFSET + RING_MIN_CAPACITY];
} file;

static void fill(struct byte_reader *input)
{
    memset(&file, 0, sizeof file);
    struct ring_producer producer;
    ring_producer_init(&producer, ring_init(file.bytes, RING_MIN_CAPACITY, 0, ""));
    producer.head = producer.known_tail = RING_MIN_CAPACITY - BEFORE_THE_WRAP;
    producer.ring->head = producer.ring->tail = producer.head;
    uint64_t fields[RECORD_MAX_FIELDS], time = 0;
    for (struct record record; input_next_record(input, fields, &record);) {
        ring_push(&producer, ++time, &record);
        struct call_record call;
        record_read(&record, &call, sizeof call);
        if (record.type == RECORD_CALL)
            ring_show_open_call(producer.ring, time % 2, &call);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct byte_reader input = {data, data + size};
    uint64_t blows[MAX_BLOWS][2], count = read_varint(&input) % MAX_BLOWS;
    for (size_t i = 0; i < count; i++) {
        blows[i][0] = read_varint(&input);
        blows[i][1] = read_varint(&input);
    }
    fill(&input);
    for (size_t i = 0; i < count; i++)
        memcpy(file.bytes + blows[i][0] % (sizeof file / 8) * 8, &blows[i][1], 8);
    recording_put_file("cutrail-1-0-0.ring", file.bytes, sizeof file);
    recording_read(false, false);
    return 0;
}
