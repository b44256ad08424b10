#include "recorder/hooks/cupti/client_records.h"

#include <pthread.h>
#include <string.h>

#include "base/bytes.h"
#include "base/vec.h"
#include "recorder/hooks/cupti/buffers.h"
#include "recorder/hooks/cupti/client_clock.h"
#include "recorder/hooks/cupti/client_turns.h"
#include "recorder/hooks/cupti/subscription.h"

enum {
    /* Records wait for older buffers, so as to keep their order, but only up to this much. */
    MOST_WAITING_BYTES = 16 << 20
};

/* The client's records from one of our buffers, each after its size as a size_t. */
struct batch {
    uint64_t number;
    struct bytes records;
};

typedef VEC(struct batch) batch_list;

/* Buffer callbacks take this lock, so nothing is called under it. */
static struct {
    pthread_mutex_t lock;
    batch_list batches;
    size_t bytes;
} waiting = {PTHREAD_MUTEX_INITIALIZER};

/* This one is held while the client's handlers run, as CUPTI's own would be. */
static struct {
    pthread_mutex_t lock;
    struct client_handlers handlers;
    struct {
        uint8_t *bytes;
        size_t size, used, records, max_records;
    } open;
} delivery = {PTHREAD_MUTEX_INITIALIZER};

/* Sequentially consistent. */
static _Atomic bool is_tracing, is_due;
static _Atomic uint64_t last_buffer; /* that can hold a record of a turn that has ended */
static _Atomic size_t dropped;

HOT_DATA _Atomic bool client_records_await_call;

static void request_buffer(void)
{
    __typeof__(delivery.open) *open = &delivery.open;
    if (open->bytes)
        return;
    *open = (__typeof__(*open)){0};
    if (delivery.handlers.request)
        delivery.handlers.request(&open->bytes, &open->size, &open->max_records);
    else if (delivery.handlers.scoped_request)
        delivery.handlers.scoped_request(&open->bytes, &open->size, &open->max_records,
                                         &(size_t){sizeof(size_t)});
}

static void complete_buffer(void)
{
    /* CUpti_BufferCallbackCompleteInfo. Its layouts are for user-defined records alone. */
    struct {
        size_t size;
        uint64_t thread;
        void *layouts;
        size_t layout_count;
    } info = {sizeof info};
    uint8_t *bytes = delivery.open.bytes;
    delivery.open.bytes = NULL;
    if (bytes && delivery.handlers.complete)
        delivery.handlers.complete(NULL, 0, bytes, delivery.open.size, delivery.open.used);
    else if (bytes)
        delivery.handlers.scoped_complete(bytes, delivery.open.size, delivery.open.used, &info);
}

static bool has_room(size_t size)
{
    return delivery.open.bytes && delivery.open.size - delivery.open.used >= size;
}

static void deliver_record(const uint8_t *record, size_t size, const struct clock_line *line)
{
    if (!has_room(size)) {
        complete_buffer();
        request_buffer();
    }
    if (!has_room(size)) {
        dropped++;
        return;
    }
    client_clock_convert(line, memcpy(delivery.open.bytes + delivery.open.used, record, size),
                         size);
    delivery.open.used += size;
    if (++delivery.open.records == delivery.open.max_records)
        complete_buffer();
}

static int by_number(const void *left, const void *right)
{
    return COMPARE(((const struct batch *)left)->number, ((const struct batch *)right)->number);
}

/* Kineto links a kernel only if the record of its external ID came first. */
static batch_list take_batches(bool all)
{
    /* Whatever has come back by now is in the list by the time that we have the lock. */
    const struct buffer *oldest = all ? NULL : buffers_oldest_held(0);
    uint64_t held = oldest ? oldest->number : UINT64_MAX;
    batch_list taken = {0};
    pthread_mutex_lock(&waiting.lock);
    bool keeps_order = waiting.bytes <= MOST_WAITING_BYTES;
    size_t kept = 0;
    VEC_EACH(batch, &waiting.batches) {
        if ((!keeps_order || batch->number < held) && VEC_PUSH(&taken, *batch))
            waiting.bytes -= batch->records.size;
        else
            waiting.batches.items[kept++] = *batch;
    }
    waiting.batches.count = kept;
    pthread_mutex_unlock(&waiting.lock);
    VEC_SORT(&taken, by_number);
    return taken;
}

static void deliver(bool all)
{
    batch_list batches = take_batches(all);
    struct clock_line line = batches.count ? client_clock_line() : (struct clock_line){0};
    VEC_EACH(batch, &batches) {
        for (size_t offset = 0, size; offset < batch->records.size; offset += sizeof size + size) {
            memcpy(&size, batch->records.data + offset, sizeof size);
            deliver_record(batch->records.data + offset + sizeof size, size, &line);
        }
        bytes_finish(&batch->records);
    }
    VEC_FINISH(&batches);
}

void client_records_deliver_full(void)
{
    if (!is_due || pthread_mutex_trylock(&delivery.lock) != 0)
        return;
    /* A client that has stopped and has its buffers back expects no call until it flushes. */
    bool is_expected = is_tracing || delivery.open.bytes;
    if (is_expected) {
        bool had_buffer = delivery.open.bytes;
        deliver(false);
        if (had_buffer)
            request_buffer();
    }
    pthread_mutex_unlock(&delivery.lock);
}

void client_records_deliver_all(void)
{
    pthread_mutex_lock(&delivery.lock);
    bool is_over = !is_tracing && !buffers_held_up_to(last_buffer);
    deliver(true);
    complete_buffer();
    if (is_over) {
        client_turns_forget_past();
        is_due = is_tracing;
    } else if (is_tracing && buffers_oldest_held(0)) {
        request_buffer();
    }
    if (is_tracing)
        client_records_await_call = true;
    pthread_mutex_unlock(&delivery.lock);
}

void client_records_register(struct client_handlers handlers)
{
    pthread_mutex_lock(&delivery.lock);
    /* A buffer goes back to the client that gave it. */
    if (memcmp(&handlers, &delivery.handlers, sizeof handlers) != 0 && delivery.open.bytes) {
        deliver(true);
        complete_buffer();
    }
    delivery.handlers = handlers;
    client_records_await_call = true;
    pthread_mutex_unlock(&delivery.lock);
}

void client_records_change(bool wants_any)
{
    client_turns_change(kinds_of_client());
    last_buffer = buffers_given();
    is_tracing = wants_any;
    if (wants_any)
        is_due = true;
    client_records_await_call = true;
}

uint64_t client_records_newest_buffer(void)
{
    return is_tracing ? buffers_given() : last_buffer;
}

bool client_records_are_due(void)
{
    return is_due;
}

/* Kineto skips its last flush unless it has a buffer out, so it must have one from here on. */
void client_records_begin_call(uint32_t correlation)
{
    client_records_await_call = false;
    client_turns_begin(correlation);
    if (!is_tracing)
        return;
    if (pthread_mutex_trylock(&delivery.lock) != 0) {
        client_records_await_call = true;
        return;
    }
    request_buffer();
    pthread_mutex_unlock(&delivery.lock);
}

void client_records_keep(uint64_t buffer_number, uint8_t *bytes, size_t used)
{
    struct batch batch = {buffer_number};
    size_t count = 0;
    CUpti_Activity *record = is_due ? subscription_next_record(bytes, used, NULL) : NULL;
    for (CUpti_Activity *next; record; record = next) {
        next = subscription_next_record(bytes, used, record);
        size_t size = (next ? (uint8_t *)next : bytes + used) - (uint8_t *)record;
        CUpti_Activity head = {client_turns_kind_of(record)};
        if (head.kind == CUPTI_ACTIVITY_KIND_INVALID)
            continue;
        bytes_append(&batch.records, &size, sizeof size);
        bytes_append(&batch.records, &head.kind, sizeof head.kind);
        bytes_append(&batch.records, (uint8_t *)record + sizeof head.kind, size - sizeof head.kind);
        count++;
    }
    if (!count)
        return;
    pthread_mutex_lock(&waiting.lock);
    bool kept = !batch.records.failed && VEC_PUSH(&waiting.batches, batch);
    waiting.bytes += kept ? batch.records.size : 0;
    pthread_mutex_unlock(&waiting.lock);
    if (!kept) {
        dropped += count;
        bytes_finish(&batch.records);
    }
}

void client_records_count_dropped(size_t count)
{
    if (is_due)
        dropped += count;
}

size_t client_records_take_dropped(void)
{
    return atomic_exchange(&dropped, 0);
}
