/* Graphs and their nodes. An executable graph holds a private clone of its source. */
#pragma once

#include "task.h"

struct CUgraphNode_st {
    uint64_t id;          /* the graph's ID above a 32-bit number */
    uint64_t original_id; /* of the node that this one was cloned from */
    CUgraph graph;
    CUgraphNodeType type;
    struct task task;
    struct caller captured_by;
    CUgraph child;
    struct sim_list dependencies;
    bool disabled;

    /* Scratch space for walks over the graph. */
    bool marked;
    CUgraphNode counterpart;
};

struct CUgraph_st {
    uint32_t id;
    uint32_t nodes_numbered;
    struct sim_list nodes;
};

struct CUgraphExec_st {
    CUgraph graph;
    cuuint64_t flags;
};

/* graph.c */

CUgraph graph_create(void);
void graph_destroy(CUgraph graph);
/* `announce` says whether CUPTI's resource callbacks tell of the clone. */
CUgraph graph_clone(CUgraph original, bool announce);
CUgraph graph_clone_as_child(CUgraph original);

/* Checks that the graph is live and that all the nodes are in it. */
CUresult graph_check_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count);
/* Marks the tips and all that they depend on, and no other node. */
void graph_mark_ancestors(CUgraph graph, const struct sim_list *tips);
/* Fills `order` so that each node follows its dependencies. Returns false on a cycle. */
bool graph_sort(CUgraph graph, struct sim_list *order);
CUgraphNode graph_find_clone(CUgraph clone, CUgraphNode original);

/* The thread's open call becomes the node's capturing call. */
CUgraphNode node_create(CUgraph graph, CUgraphNodeType type, const struct task *task,
                        const struct sim_list *dependencies);
CUgraphNodeType node_type_for(const struct task *task);
void node_number(CUgraphNode node);
void node_announce_clone(CUgraphNode node, CUgraphNode original);

void notify_graph(CUpti_CallbackIdResource id, CUpti_GraphData data);
void notify_node(CUpti_CallbackIdResource id, CUgraphNode node);
