#include "recorder/hooks/cupti/client_turns.h"

#include <pthread.h>
#include <string.h>

#include "recorder/hooks/cupti/gpu_records.h"

enum {
    MOST_TURNS = 64,
    /* IDs wrap, so the start of a turn that lasts is moved up before it would seem to lie ahead. */
    LONG_TURN = 1 << 30
};

static struct {
    pthread_mutex_t lock;
    struct turn {
        uint32_t first;
        kind_set kinds;
    } items[MOST_TURNS]; /* oldest first */
    size_t count;
    kind_set next, any; /* the kinds from the next call on, and of all turns together */
} turns = {PTHREAD_MUTEX_INITIALIZER};

static void drop_oldest(size_t count)
{
    turns.count -= count;
    memmove(turns.items, turns.items + count, turns.count * sizeof *turns.items);
}

void client_turns_change(kind_set kinds)
{
    pthread_mutex_lock(&turns.lock);
    /* Kineto never asks for copies between devices by name, and expects them all the same. */
    turns.next = kinds & KIND(MEMCPY) ? kinds | KIND(MEMCPY2) : kinds;
    turns.any |= turns.next;
    pthread_mutex_unlock(&turns.lock);
}

void client_turns_begin(uint32_t correlation)
{
    pthread_mutex_lock(&turns.lock);
    if (turns.next != (turns.count ? turns.items[turns.count - 1].kinds : 0)) {
        drop_oldest(turns.count == MOST_TURNS);
        turns.items[turns.count++] = (struct turn){correlation, turns.next};
    }
    pthread_mutex_unlock(&turns.lock);
}

void client_turns_forget_past(void)
{
    pthread_mutex_lock(&turns.lock);
    drop_oldest(turns.count - (turns.count && turns.next));
    turns.any = turns.next;
    pthread_mutex_unlock(&turns.lock);
}

static kind_set kinds_at(uint32_t correlation)
{
    pthread_mutex_lock(&turns.lock);
    kind_set kinds = correlation ? 0 : turns.any;
    for (size_t i = turns.count; correlation && i-- > 0;) {
        int32_t age = (int32_t)(correlation - turns.items[i].first);
        if (age < 0)
            continue;
        kinds = turns.items[i].kinds;
        if (age > LONG_TURN) {
            drop_oldest(i);
            turns.items[0].first += LONG_TURN / 2;
        }
        break;
    }
    pthread_mutex_unlock(&turns.lock);
    return kinds;
}

CUpti_ActivityKind client_turns_kind_of(const CUpti_Activity *record)
{
    kind_set kind = kind_bit(record->kind);
    bool is_call = kind & (KIND(RUNTIME) | KIND(DRIVER));
    if (!(kind & kinds_in_common()) || kind == KIND(KERNEL) || (is_call && !(kind & kinds_ours())))
        return record->kind;
    struct gpu_op_record op = {0};
    if (!gpu_record_read(record, 0, &op))
        op.correlation = ((const CUpti_ActivityAPI *)(const void *)record)->correlationId;
    kind_set kinds = kinds_at((uint32_t)op.correlation);
    if (kinds & kind)
        return record->kind;
    return kind == KIND(CONCURRENT_KERNEL) && kinds & KIND(KERNEL) ? CUPTI_ACTIVITY_KIND_KERNEL
                                                                   : CUPTI_ACTIVITY_KIND_INVALID;
}
