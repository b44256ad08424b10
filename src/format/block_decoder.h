/* Turns one compressed block back into records. It trusts nothing in the block. */
#pragma once

#include "format/layout.h"

struct block_decoder;

struct block_decoder *block_decoder_create(void);
void block_decoder_destroy(struct block_decoder *decoder);

bool block_header_is_valid(const struct block_header *header);

/* False if the block is damaged; none of its records is then given out. */
bool block_decoder_load(struct block_decoder *decoder, const struct block_header *header,
                        const void *frame);
/* The records in the order in which they were added. Each is valid until the next is taken. */
bool block_decoder_next(struct block_decoder *decoder, struct record *record);
