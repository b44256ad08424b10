/* The kernels and fills that one library call hides, and how long they take. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "simgpu.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* An entry in a table of the names of an enumeration. */
#define NAMED(constant) [constant] = #constant

struct sim_kernel {
    char name[176];
    unsigned blocks, threads;
    uint64_t duration_ns;
    bool clustered;   /* launched by cuLaunchKernelEx */
    simgpu_gate gate; /* optional */
    void *gate_argument;
};

struct sim_work {
    char origin[96];    /* its label in the ledger */
    size_t clear_bytes; /* of the workspace, by a fill ahead of the kernels */
    size_t kernel_count;
    struct sim_kernel kernels[6];
};

/* Adds a kernel with a thread for every few of `elements`. */
struct sim_kernel *sim_work_add(struct sim_work *work, double elements, uint64_t duration_ns,
                                const char *name_format, ...) __attribute__((format(printf, 4, 5)));

CUresult sim_work_submit(const struct sim_work *work, CUstream stream, void *workspace);

/* Writes the kernels into an empty graph as a chain, or anew into the nodes of that chain. */
CUresult sim_work_populate_graph(const struct sim_work *work, CUgraph graph);
CUresult sim_work_update_graph(const struct sim_work *work, CUgraph graph);

/* Invented but orderly times: of arithmetic on elements of a given width, and of a pass over
 * memory. Both include the cost of starting a kernel. */
uint64_t sim_compute_ns(double flops, size_t element_bytes);
uint64_t sim_memory_ns(double bytes);
