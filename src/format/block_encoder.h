/* Turns records into one compressed block. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

struct block_encoder;

struct block_encoder *block_encoder_create(void);
void block_encoder_destroy(struct block_encoder *encoder);

/* Within a block, all records of one type must have the same number of fields. */
void block_encoder_add(struct block_encoder *encoder, const struct record *record);
size_t block_encoder_count(const struct block_encoder *encoder);
/* The bytes that the records added so far would occupy once decoded. */
size_t block_encoder_size(const struct block_encoder *encoder);

/* Appends the header and frame to `out` and empties the encoder. False if memory ran out. */
bool block_encoder_seal(struct block_encoder *encoder, uint64_t time, struct bytes *out);
