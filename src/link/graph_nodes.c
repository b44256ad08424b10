#include "link/graph_nodes.h"

#include "base/memory.h"

enum {
    MAX_RETIRED = 1 << 18
};

struct version {
    uint64_t since;
    struct linked_call origin;
    struct version *older, *newer;
};

struct node {
    struct version *newest, *oldest;
};

static void drop_oldest_version(struct node *node)
{
    struct version *oldest = node->oldest;
    node->oldest = oldest->newer;
    if (node->oldest)
        node->oldest->older = NULL;
    free(oldest);
}

void graph_nodes_finish(struct graph_nodes *nodes)
{
    MAP_EACH(entry, &nodes->by_id) {
        struct node *node = map_entry_pointer(entry);
        while (node->oldest)
            drop_oldest_version(node);
    }
    map_finish_freeing(&nodes->by_id);
    VEC_FINISH(&nodes->retired);
}

static void drop(struct graph_nodes *nodes, struct retired_node retired)
{
    struct node *node = map_get_pointer(&nodes->by_id, retired.id);
    while (node && node->oldest && node->oldest->since <= retired.since)
        drop_oldest_version(node);
    if (node && !node->oldest)
        free(map_remove_pointer(&nodes->by_id, retired.id));
}

static void retire(struct graph_nodes *nodes, uint64_t id, uint64_t since)
{
    struct retired_node retired = {id, since};
    if (nodes->retired.count < MAX_RETIRED) {
        VEC_PUSH(&nodes->retired, retired);
        return;
    }
    struct retired_node *oldest = &nodes->retired.items[nodes->oldest_retired];
    nodes->oldest_retired = (nodes->oldest_retired + 1) % MAX_RETIRED;
    drop(nodes, *oldest);
    *oldest = retired;
}

void graph_nodes_define(struct graph_nodes *nodes, uint64_t id, uint64_t since,
                        const struct linked_call *origin)
{
    struct node *node = map_get_pointer(&nodes->by_id, id);
    /* Each segment repeats the nodes that it uses. */
    if (node && since <= node->newest->since)
        return;
    if (!node) {
        node = memory_zeroed(sizeof *node);
        map_put_pointer(&nodes->by_id, id, node);
    }
    struct version *replaced = node->newest;
    node->newest = memory_zeroed(sizeof *node->newest);
    *node->newest = (struct version){since, *origin, replaced};
    if (replaced) {
        replaced->newer = node->newest;
        retire(nodes, id, replaced->since);
    } else {
        node->oldest = node->newest;
    }
}

void graph_nodes_forget(struct graph_nodes *nodes, uint64_t id)
{
    const struct node *node = map_get_pointer(&nodes->by_id, id);
    if (node)
        retire(nodes, id, node->newest->since);
}

const struct linked_call *graph_nodes_find(const struct graph_nodes *nodes, uint64_t id,
                                           uint64_t launch_time)
{
    const struct node *node = map_get_pointer(&nodes->by_id, id);
    const struct version *version = node ? node->newest : NULL;
    while (version && version->since > launch_time)
        version = version->older;
    return version && version->origin.call.thread ? &version->origin : NULL;
}
