/* CUPTI's activity buffers, and the GPU operations in them. CUPTI may call in on any thread. */
#pragma once

#include <cupti.h>

void CUPTIAPI gpu_records_give_buffer(uint8_t **bytes, size_t *size, size_t *max_records);
void CUPTIAPI gpu_records_take_buffer(CUcontext context, uint32_t stream, uint8_t *bytes,
                                      size_t size, size_t used);

/* From now on those two ask another client in the job for buffers. Whenever a buffer comes back,
 * it goes to the client that gave it. */
void gpu_records_divert(CUpti_BuffersCallbackRequestFunc give,
                        CUpti_BuffersCallbackCompleteFunc take);
void gpu_records_end_diversion(void);

struct buffer_counts {
    uint64_t given, completed;
};

struct buffer_counts gpu_records_buffer_counts(void);

/* Whether GPU records carry the correlation ID of their call. */
enum join {
    JOIN_UNPROVEN,
    JOIN_WORKS,
    JOIN_BROKEN
};

enum join gpu_records_join(void);

/* `offset` was measured as our clock less CUPTI's. */
void gpu_records_calibrate(int64_t offset);
void gpu_records_count_lost(uint64_t count);
