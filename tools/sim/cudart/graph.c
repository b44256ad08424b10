/* Graphs. */
#include "runtime.h"

static CUcontext current_context(void)
{
    struct sim_identity identity;
    return simgpu_current_context(&identity);
}

static cudaError_t convert_kernel(CUDA_KERNEL_NODE_PARAMS *converted,
                                  const struct cudaKernelNodeParams *params)
{
    dim3 grid = params->gridDim, block = params->blockDim;
    *converted = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                           grid.x,
                                           grid.y,
                                           grid.z,
                                           block.x,
                                           block.y,
                                           block.z,
                                           params->sharedMemBytes,
                                           params->kernelParams,
                                           params->extra};
    return find_kernel(&converted->func, params->func);
}

static CUDA_MEMSET_NODE_PARAMS convert_fill(const struct cudaMemsetParams *params)
{
    return (CUDA_MEMSET_NODE_PARAMS){(CUdeviceptr)params->dst, params->pitch, params->value,
                                     params->elementSize,      params->width, params->height};
}

cudaError_t sim_cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS converted;
    TRY(convert_kernel(&converted, params));
    return cuGraphAddKernelNode(node, graph, dependencies, count, &converted);
}

cudaError_t sim_cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS converted;
    TRY(convert_kernel(&converted, params));
    return cuGraphKernelNodeSetParams(node, &converted);
}

cudaError_t sim_cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS converted;
    TRY(convert_kernel(&converted, params));
    return cuGraphExecKernelNodeSetParams(exec, node, &converted);
}

cudaError_t sim_cudaGraphAddMemcpyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D converted;
    TRY(convert_copy(&converted, params));
    return cuGraphAddMemcpyNode(node, graph, dependencies, count, &converted, current_context());
}

cudaError_t sim_cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node,
                                             const struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D converted;
    TRY(convert_copy(&converted, params));
    return cuGraphMemcpyNodeSetParams(node, &converted);
}

cudaError_t sim_cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaMemcpy3DParms *params)
{
    CUDA_MEMCPY3D converted;
    TRY(convert_copy(&converted, params));
    return cuGraphExecMemcpyNodeSetParams(exec, node, &converted, current_context());
}

cudaError_t sim_cudaGraphAddMemcpyNode1D(cudaGraphNode_t *node, cudaGraph_t graph,
                                         const cudaGraphNode_t *dependencies, size_t count,
                                         void *to, const void *from, size_t bytes,
                                         enum cudaMemcpyKind kind)
{
    CUDA_MEMCPY3D converted = linear_copy(to, from, bytes, kind);
    return cuGraphAddMemcpyNode(node, graph, dependencies, count, &converted, current_context());
}

cudaError_t sim_cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void *to, const void *from,
                                               size_t bytes, enum cudaMemcpyKind kind)
{
    CUDA_MEMCPY3D converted = linear_copy(to, from, bytes, kind);
    return cuGraphMemcpyNodeSetParams(node, &converted);
}

cudaError_t sim_cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                   void *to, const void *from, size_t bytes,
                                                   enum cudaMemcpyKind kind)
{
    CUDA_MEMCPY3D converted = linear_copy(to, from, bytes, kind);
    return cuGraphExecMemcpyNodeSetParams(exec, node, &converted, current_context());
}

cudaError_t sim_cudaGraphAddMemsetNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *dependencies, size_t count,
                                       const struct cudaMemsetParams *params)
{
    CUDA_MEMSET_NODE_PARAMS converted = convert_fill(params);
    return cuGraphAddMemsetNode(node, graph, dependencies, count, &converted, current_context());
}

cudaError_t sim_cudaGraphMemsetNodeSetParams(cudaGraphNode_t node,
                                             const struct cudaMemsetParams *params)
{
    CUDA_MEMSET_NODE_PARAMS converted = convert_fill(params);
    return cuGraphMemsetNodeSetParams(node, &converted);
}

cudaError_t sim_cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                 const struct cudaMemsetParams *params)
{
    CUDA_MEMSET_NODE_PARAMS converted = convert_fill(params);
    return cuGraphExecMemsetNodeSetParams(exec, node, &converted, current_context());
}

/* The function comes back as a kernel handle, which every call accepts in place of its stub. */
cudaError_t sim_cudaGraphKernelNodeGetParams(cudaGraphNode_t node,
                                             struct cudaKernelNodeParams *params)
{
    CUDA_KERNEL_NODE_PARAMS found;
    TRY(cuGraphKernelNodeGetParams(node, &found));
    *params = (struct cudaKernelNodeParams){found.func,
                                            {found.gridDimX, found.gridDimY, found.gridDimZ},
                                            {found.blockDimX, found.blockDimY, found.blockDimZ},
                                            found.sharedMemBytes};
    return cudaSuccess;
}

cudaError_t sim_cudaGraphAddHostNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                     const cudaGraphNode_t *dependencies, size_t count,
                                     const struct cudaHostNodeParams *params)
{
    return cuGraphAddHostNode(node, graph, dependencies, count,
                              &(CUDA_HOST_NODE_PARAMS){params->fn, params->userData});
}

cudaError_t sim_cudaGraphAddEmptyNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                      const cudaGraphNode_t *dependencies, size_t count)
{
    return cuGraphAddEmptyNode(node, graph, dependencies, count);
}

cudaError_t sim_cudaGraphAddChildGraphNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                           const cudaGraphNode_t *dependencies, size_t count,
                                           cudaGraph_t child)
{
    return cuGraphAddChildGraphNode(node, graph, dependencies, count, child);
}

cudaError_t sim_cudaGraphAddEventRecordNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                            const cudaGraphNode_t *dependencies, size_t count,
                                            cudaEvent_t event)
{
    return cuGraphAddEventRecordNode(node, graph, dependencies, count, event);
}

cudaError_t sim_cudaGraphAddEventWaitNode(cudaGraphNode_t *node, cudaGraph_t graph,
                                          const cudaGraphNode_t *dependencies, size_t count,
                                          cudaEvent_t event)
{
    return cuGraphAddEventWaitNode(node, graph, dependencies, count, event);
}

cudaError_t sim_cudaGraphChildGraphNodeGetGraph(cudaGraphNode_t node, cudaGraph_t *child)
{
    return cuGraphChildGraphNodeGetGraph(node, child);
}

cudaError_t sim_cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                     cudaGraph_t child)
{
    return cuGraphExecChildGraphNodeSetParams(exec, node, child);
}

cudaError_t sim_cudaGraphNodeSetEnabled(cudaGraphExec_t exec, cudaGraphNode_t node,
                                        unsigned enabled)
{
    return cuGraphNodeSetEnabled(exec, node, enabled);
}

cudaError_t sim_cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *type)
{
    return cuGraphNodeGetType(node, (CUgraphNodeType *)type);
}

cudaError_t sim_cudaGraphDestroyNode(cudaGraphNode_t node)
{
    return cuGraphDestroyNode(node);
}

cudaError_t sim_cudaGraphCreate(cudaGraph_t *graph, unsigned flags)
{
    return cuGraphCreate(graph, flags);
}

cudaError_t sim_cudaGraphDestroy(cudaGraph_t graph)
{
    return cuGraphDestroy(graph);
}

cudaError_t sim_cudaGraphClone(cudaGraph_t *clone, cudaGraph_t original)
{
    return cuGraphClone(clone, original);
}

cudaError_t sim_cudaGraphNodeFindInClone(cudaGraphNode_t *node, cudaGraphNode_t original,
                                         cudaGraph_t clone)
{
    return cuGraphNodeFindInClone(node, original, clone);
}

cudaError_t sim_cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count)
{
    return cuGraphGetNodes(graph, nodes, count);
}

cudaError_t sim_cudaGraphInstantiate(cudaGraphExec_t *exec, cudaGraph_t graph,
                                     unsigned long long flags)
{
    return cuGraphInstantiateWithFlags(exec, graph, flags);
}

cudaError_t sim_cudaGraphInstantiateWithFlags(cudaGraphExec_t *exec, cudaGraph_t graph,
                                              unsigned long long flags)
{
    return cuGraphInstantiateWithFlags(exec, graph, flags);
}

cudaError_t sim_cudaGraphInstantiateWithParams(cudaGraphExec_t *exec, cudaGraph_t graph,
                                               cudaGraphInstantiateParams *params)
{
    return cuGraphInstantiateWithParams(exec, graph, (CUDA_GRAPH_INSTANTIATE_PARAMS *)params);
}

cudaError_t sim_cudaGraphExecGetFlags(cudaGraphExec_t exec, unsigned long long *flags)
{
    return cuGraphExecGetFlags(exec, (cuuint64_t *)flags);
}

cudaError_t sim_cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph,
                                    cudaGraphExecUpdateResultInfo *info)
{
    return cuGraphExecUpdate(exec, graph, (CUgraphExecUpdateResultInfo *)info);
}

cudaError_t sim_cudaGraphExecDestroy(cudaGraphExec_t exec)
{
    return cuGraphExecDestroy(exec);
}

cudaError_t sim_cudaGraphUpload(cudaGraphExec_t exec, cudaStream_t stream)
{
    return cuGraphUpload(exec, stream);
}

cudaError_t sim_cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t stream)
{
    return cuGraphLaunch(exec, stream);
}
