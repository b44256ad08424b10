"""CuPy's own kernels, one compiled from source, and a graph of both."""

import cupy

scale = cupy.RawKernel(
    'extern "C" __global__ void scale(float *x) { x[threadIdx.x] *= 2; }', "scale"
)
x = cupy.ones(256, "float32")
y = cupy.empty_like(x)


def step() -> None:
    scale((1,), (256,), (x,))  # scale
    cupy.tanh(x, out=y)


for _ in range(10):
    step()
with cupy.cuda.Stream(non_blocking=True) as stream:
    stream.begin_capture()
    step()
    graph = stream.end_capture()
    for _ in range(10):
        graph.launch()
    y.get()
