#include "link/early_ops.h"

enum {
    MAX_HELD = 1 << 17
};

void early_ops_init(struct early_ops *early,
                    void (*given_up)(void *context, const struct gpu_op *op), void *context)
{
    *early = (struct early_ops){.given_up = given_up, .context = context};
}

/* The oldest in the ring is always the first of its call's. */
static void give_up(struct early_ops *early, size_t index)
{
    struct gpu_op op;
    const struct early_op *slot = &early->ring.items[index];
    if (slot->held && early_ops_take(early, slot->op.correlation, &op))
        early->given_up(early->context, &op);
}

void early_ops_finish(struct early_ops *early)
{
    for (size_t i = 0; i < early->ring.count; i++)
        give_up(early, (early->oldest + i) % early->ring.count);
    VEC_FINISH(&early->ring);
    map_finish(&early->firsts);
}

void early_ops_hold(struct early_ops *early, const struct gpu_op *op)
{
    if (!early->firsts.count)
        early->ring.count = early->oldest = 0;
    size_t index = early->ring.count;
    if (index < MAX_HELD) {
        VEC_PUSH(&early->ring, (struct early_op){0});
    } else {
        index = early->oldest;
        early->oldest = (index + 1) % MAX_HELD;
        give_up(early, index);
    }

    struct early_op *ring = early->ring.items;
    ring[index] = (struct early_op){*op, true, .last = index};
    size_t first = map_get(&early->firsts, op->correlation);
    if (first) {
        ring[ring[first - 1].last].next = index + 1;
        ring[first - 1].last = index;
    } else {
        map_put(&early->firsts, op->correlation, index + 1);
    }
}

bool early_ops_take(struct early_ops *early, uint64_t correlation, struct gpu_op *op)
{
    size_t first = map_get(&early->firsts, correlation);
    if (!first)
        return false;
    struct early_op *taken = &early->ring.items[first - 1];
    if (taken->next)
        early->ring.items[taken->next - 1].last = taken->last;
    map_put(&early->firsts, correlation, taken->next);
    taken->held = false;
    *op = taken->op;
    return true;
}
