/* The call behind each graph node. An update gives a node a new one, while launches that ran the
 * old one may still be in flight, so it has versions. */
#pragma once

#include "base/map.h"
#include "link/linked.h"

struct retired_node {
    uint64_t id, since;
};

/* A zeroed one is empty. */
struct graph_nodes {
    struct map by_id;
    /* Whatever is destroyed or replaced is kept while its records may still come. */
    VEC(struct retired_node) retired;
    size_t oldest_retired;
};

void graph_nodes_finish(struct graph_nodes *nodes);

void graph_nodes_define(struct graph_nodes *nodes, uint64_t id, uint64_t since,
                        const struct linked_call *origin);
void graph_nodes_forget(struct graph_nodes *nodes, uint64_t id);
/* For a launch that began at `launch_time`. NULL if the node's call is not known. */
const struct linked_call *graph_nodes_find(const struct graph_nodes *nodes, uint64_t id,
                                           uint64_t launch_time);
