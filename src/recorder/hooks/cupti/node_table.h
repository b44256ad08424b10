/* The live graph nodes, by ID and by the graph that they belong to. The caller holds a lock. */
#pragma once

#include "base/vec.h"
#include "format/records.h"

struct thread;

struct node {
    struct node_record origin; /* without a thread if it is not known */
    uint64_t function;         /* of a kernel node */
    uint64_t owner;
    uint64_t cloned_from; /* a node's ID */
    uint64_t position;    /* in order of creation, in the graph that it was first made in */
    uint64_t shape;       /* a hash of its type and of its dependencies' positions */
    uint64_t changed_by;  /* the correlation ID of the last call that gave it an origin */
    bool in_child_graph;
};

struct node_list {
    VEC(uint64_t) ids; /* some may be gone */
    uint64_t next_position;
};

struct node *node_find(uint64_t id);
/* An owner is the handle of a graph or an executable graph, or any odd number. */
struct node *node_add(uint64_t id, uint64_t owner);
/* Sends the node's origin, which holds for launches from now on. */
void node_publish(struct thread *thread, struct node *node);
void node_remove(struct thread *thread, uint64_t id);

/* Empty if the owner has no nodes. */
const struct node_list *nodes_of(uint64_t owner);
void nodes_transfer(uint64_t from, uint64_t to);
void nodes_remove_all(struct thread *thread, uint64_t owner);
/* The node of `owner` that was cloned from `original`. */
struct node *node_find_clone(uint64_t owner, uint64_t original);
