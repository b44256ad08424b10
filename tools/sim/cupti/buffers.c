/* Activity buffers: filling them, withholding those with unfinished work, and handing them back. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "profiler.h"

struct buffer {
    uint8_t *bytes;
    size_t capacity;
    size_t used;
    size_t unfinished;
    pthread_t writer;
    bool full;
    bool taken; /* for delivery; after a forced flush, this outlives the bytes */
    bool has_external_records;
};

/* A buffer on its way back to the client. */
struct parcel {
    uint8_t *bytes;
    size_t capacity;
    size_t used;
    bool keeps_order;
};

enum selection {
    FULL_AND_FINISHED,
    FINISHED,
    EVERYTHING,
};

/* The request callback runs under this lock, as it can in the real CUPTI. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t buffer_ready = PTHREAD_COND_INITIALIZER;
static bool has_ready_buffer;
static struct sim_list buffers;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static bool per_thread_buffers = SIM_CUDA_MAJOR >= 13;
static size_t attributes[CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER + 1];

/* Held across a delivery, so that a flush returns only when earlier ones are done too. */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic size_t dropped_records;
static _Thread_local bool inside_buffer_callback;

static void notice_if_ready(const struct buffer *buffer)
{
    if (buffer->full && !buffer->unfinished) {
        has_ready_buffer = true;
        pthread_cond_signal(&buffer_ready);
    }
}

static struct buffer *request_buffer(size_t bytes_needed)
{
    struct buffer wanted = {.writer = pthread_self()};
    size_t max_records = 0;
    inside_buffer_callback = true;
    if (request)
        request(&wanted.bytes, &wanted.capacity, &max_records);
    inside_buffer_callback = false;
    if (request && !wanted.bytes && SIM_CUDA_MAJOR == 12)
        sim_fail("a buffer request was refused, which can crash CUPTI before 12.9");
    if (!wanted.bytes)
        return NULL;
    if ((uintptr_t)wanted.bytes % ACTIVITY_RECORD_ALIGNMENT)
        sim_fail("an activity buffer is not aligned to %d bytes", ACTIVITY_RECORD_ALIGNMENT);

    struct buffer *buffer = sim_alloc(sizeof *buffer);
    *buffer = wanted;
    buffer->full = buffer->capacity < bytes_needed;
    sim_list_add(&buffers, buffer);
    notice_if_ready(buffer);
    return buffer->full ? NULL : buffer;
}

static struct buffer *buffer_with_room(size_t bytes)
{
    for (size_t i = buffers.count; i--;) {
        struct buffer *buffer = buffers.items[i];
        if (buffer->full || (per_thread_buffers && !pthread_equal(buffer->writer, pthread_self())))
            continue;
        if (buffer->capacity - buffer->used >= bytes)
            return buffer;
        buffer->full = true;
        notice_if_ready(buffer);
    }
    return request_buffer(bytes);
}

static struct sim_ticket append(const union record *record, bool finished)
{
    size_t bytes = record_size(record->kind);
    struct sim_ticket ticket = {0};
    pthread_mutex_lock(&lock);
    struct buffer *buffer = buffer_with_room(bytes);
    if (buffer) {
        ticket = (struct sim_ticket){buffer, memcpy(buffer->bytes + buffer->used, record, bytes)};
        buffer->used += bytes;
        buffer->unfinished += !finished;
        buffer->has_external_records |= record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION;
    } else {
        dropped_records++;
    }
    pthread_mutex_unlock(&lock);
    return ticket;
}

void buffers_add(const union record *record)
{
    append(record, true);
}

struct sim_ticket buffers_add_pending(const union record *record)
{
    return append(record, false);
}

void buffers_complete(struct sim_ticket ticket, uint64_t start, uint64_t end)
{
    struct buffer *buffer = ticket.buffer;
    pthread_mutex_lock(&lock);
    buffer->unfinished--;
    if (!buffer->taken) {
        record_set_times(ticket.record, start, end);
        notice_if_ready(buffer);
    } else if (!buffer->unfinished) {
        free(buffer);
    }
    pthread_mutex_unlock(&lock);
}

void buffers_count_dropped(void)
{
    dropped_records++;
}

static bool is_selected(const struct buffer *buffer, enum selection selection)
{
    return selection == EVERYTHING ||
           (!buffer->unfinished && (buffer->full || selection == FINISHED));
}

/* Moves the selected buffers, oldest first, into a new array. */
static struct parcel *take_buffers(enum selection selection, size_t *count)
{
    struct parcel *parcels = sim_alloc(buffers.count * sizeof *parcels);
    size_t kept = 0;
    *count = 0;
    for (size_t i = 0; i < buffers.count; i++) {
        struct buffer *buffer = buffers.items[i];
        if (!is_selected(buffer, selection)) {
            buffers.items[kept++] = buffer;
            continue;
        }
        parcels[(*count)++] = (struct parcel){buffer->bytes, buffer->capacity, buffer->used,
                                              buffer->has_external_records};
        buffer->taken = true;
        if (!buffer->unfinished)
            free(buffer);
    }
    buffers.count = kept;
    return parcels;
}

/* Swaps some records with the previous one of their kind. */
static void shuffle_records(const struct parcel *parcel)
{
    uint64_t random_state = sim_switch_number(SIMGPU_SEED);
    CUpti_Activity *previous[CUPTI_ACTIVITY_KIND_COUNT] = {0}, *record = NULL;
    while (!cuptiActivityGetNextRecord(parcel->bytes, parcel->used, &record)) {
        CUpti_Activity *other = previous[record->kind];
        previous[record->kind] = record;
        if (!other || sim_random(&random_state) % 2)
            continue;
        union record saved;
        size_t bytes = record_size(record->kind);
        memcpy(&saved, record, bytes);
        memcpy(record, other, bytes);
        memcpy(other, &saved, bytes);
    }
}

/* Kineto relies on an external correlation record coming before the work that it names. */
static bool may_shuffle(const struct parcel *parcels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (parcels[i].keeps_order)
            return false;
    return sim_switch_number(SIMGPU_SHUFFLE_RECORDS);
}

static void deliver(enum selection selection)
{
    pthread_mutex_lock(&delivery_lock);
    pthread_mutex_lock(&lock);
    size_t count;
    struct parcel *parcels = take_buffers(selection, &count);
    CUpti_BuffersCallbackCompleteFunc receiver = complete;
    pthread_mutex_unlock(&lock);

    bool shuffle = may_shuffle(parcels, count);
    inside_buffer_callback = true;
    for (size_t i = 0; i < count; i++) {
        const struct parcel *parcel = &parcels[shuffle ? count - 1 - i : i];
        if (shuffle)
            shuffle_records(parcel);
        receiver(NULL, 0, parcel->bytes, parcel->capacity, parcel->used);
    }
    inside_buffer_callback = false;
    free(parcels);
    pthread_mutex_unlock(&delivery_lock);
}

void buffers_deliver(bool forced)
{
    if (inside_buffer_callback || inside_resource_callback())
        sim_fail("CUPTI was flushed from a buffer or resource callback, which it forbids");
    simgpu_advance();
    deliver(forced ? EVERYTHING : FINISHED);
}

static void *deliver_full_buffers(void *unused)
{
    (void)unused;
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!has_ready_buffer)
            pthread_cond_wait(&buffer_ready, &lock);
        has_ready_buffer = false;
        pthread_mutex_unlock(&lock);
        deliver(FULL_AND_FINISHED);
    }
    return NULL;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
                                           CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
    if (!funcBufferRequested || !funcBufferCompleted)
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    if (!request)
        sim_start_thread("simgpu-cupti", deliver_full_buffers);
    if (!request || sim_switch_number(SIMGPU_LAST_REGISTRATION_WINS)) {
        request = funcBufferRequested;
        complete = funcBufferCompleted;
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    TRY(profiler_start());
    buffers_deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return CUPTI_SUCCESS;
}

/* A period only ever delivers full, finished buffers, and those already go out at once. */
CUptiResult cuptiActivityFlushPeriod(uint32_t time)
{
    (void)time;
    return profiler_start();
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    (void)context;
    (void)streamId;
    if (!dropped)
        return CUPTI_ERROR_INVALID_PARAMETER;
    *dropped = atomic_exchange(&dropped_records, 0);
    return CUPTI_SUCCESS;
}

static bool is_valid_attribute(CUpti_ActivityAttribute attribute, const size_t *size,
                               const void *value)
{
    return (size_t)attribute < sizeof attributes / sizeof *attributes && size && value &&
           *size <= sizeof *attributes;
}

/* Only the choice of per-thread buffers has an effect; there are no buffers on the device. */
CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    if (!is_valid_attribute(attr, valueSize, value))
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    memcpy(&attributes[attr], value, *valueSize);
    if (attr == CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER)
        per_thread_buffers = *(uint8_t *)value;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetAttribute(CUpti_ActivityAttribute attr, size_t *valueSize, void *value)
{
    if (!is_valid_attribute(attr, valueSize, value))
        return CUPTI_ERROR_INVALID_PARAMETER;
    pthread_mutex_lock(&lock);
    attributes[CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER] = per_thread_buffers;
    memcpy(value, &attributes[attr], *valueSize);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
