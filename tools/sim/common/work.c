/* Hands a library call's work to the driver, through its public launch functions. */
#include "work.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "sim_fail.h"

enum {
    THREADS_PER_BLOCK = 256,
    ELEMENTS_PER_BLOCK = 4096,
    MAX_BLOCKS = 1 << 20,
    KERNEL_START_NS = 2500,
    BYTES_PER_NS = 2000,
    FLOPS_PER_NS_OF_BYTES = 800000,
};

uint64_t sim_compute_ns(double flops, size_t element_bytes)
{
    return KERNEL_START_NS + (uint64_t)(flops * (double)element_bytes / FLOPS_PER_NS_OF_BYTES);
}

uint64_t sim_memory_ns(double bytes)
{
    return KERNEL_START_NS + (uint64_t)(bytes / BYTES_PER_NS);
}

struct sim_kernel *sim_work_add(struct sim_work *work, double elements, uint64_t duration_ns,
                                const char *name_format, ...)
{
    if (work->kernel_count == COUNT_OF(work->kernels))
        sim_fail("%s hides too many kernels", work->origin);
    struct sim_kernel *kernel = &work->kernels[work->kernel_count++];
    *kernel = (struct sim_kernel){
        .blocks = (unsigned)fmin(fmax(ceil(elements / ELEMENTS_PER_BLOCK), 1), MAX_BLOCKS),
        .threads = THREADS_PER_BLOCK,
        .duration_ns = duration_ns,
    };
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(kernel->name, sizeof kernel->name, name_format, arguments);
    va_end(arguments);
    return kernel;
}

static CUresult launch(const struct sim_kernel *kernel, CUstream stream)
{
    CUfunction function = simgpu_kernel(kernel->name);
    simgpu_set_next_duration(kernel->duration_ns);
    if (kernel->gate)
        simgpu_set_next_gate(kernel->gate, kernel->gate_argument);
    if (!kernel->clustered)
        return cuLaunchKernel(function, kernel->blocks, 1, 1, kernel->threads, 1, 1, 0, stream,
                              NULL, NULL);
    CUlaunchAttribute cluster = {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                 .value.clusterDim = {1, 1, 1}};
    CUlaunchConfig config = {kernel->blocks, 1, 1, kernel->threads, 1, 1, 0, stream, &cluster, 1};
    return cuLaunchKernelEx(&config, function, NULL, NULL);
}

CUresult sim_work_submit(const struct sim_work *work, CUstream stream, void *workspace)
{
    CUresult result = simgpu_ensure_context();
    simgpu_set_origin(work->origin);
    if (result == CUDA_SUCCESS && work->clear_bytes)
        result = cuMemsetD8Async((CUdeviceptr)workspace, 0, work->clear_bytes, stream);
    for (size_t i = 0; result == CUDA_SUCCESS && i < work->kernel_count; i++)
        result = launch(&work->kernels[i], stream);
    simgpu_set_origin(NULL);
    return result;
}

/* Also announces the kernel's duration, for the call that takes these parameters. */
static CUDA_KERNEL_NODE_PARAMS node_parameters(const struct sim_kernel *kernel)
{
    simgpu_set_next_duration(kernel->duration_ns);
    return (CUDA_KERNEL_NODE_PARAMS){
        simgpu_kernel(kernel->name), kernel->blocks, 1, 1, kernel->threads, 1, 1};
}

CUresult sim_work_populate_graph(const struct sim_work *work, CUgraph graph)
{
    CUgraphNode last = NULL;
    CUresult result = simgpu_ensure_context();
    simgpu_set_origin(work->origin);
    for (size_t i = 0; result == CUDA_SUCCESS && i < work->kernel_count; i++) {
        CUDA_KERNEL_NODE_PARAMS parameters = node_parameters(&work->kernels[i]);
        CUgraphNode previous = last;
        result = cuGraphAddKernelNode(&last, graph, &previous, previous ? 1 : 0, &parameters);
    }
    simgpu_set_origin(NULL);
    return result;
}

CUresult sim_work_update_graph(const struct sim_work *work, CUgraph graph)
{
    CUgraphNode nodes[COUNT_OF(work->kernels)];
    size_t count = work->kernel_count;
    CUresult result = cuGraphGetNodes(graph, nodes, &count);
    simgpu_set_origin(work->origin);
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++) {
        CUDA_KERNEL_NODE_PARAMS parameters = node_parameters(&work->kernels[i]);
        result = cuGraphKernelNodeSetParams(nodes[i], &parameters);
    }
    simgpu_set_origin(NULL);
    return result;
}
