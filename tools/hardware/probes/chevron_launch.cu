// A launch as nvcc compiles it.
__global__ void chevron_kernel()
{
}

extern "C" void launch_with_chevrons()
{
    chevron_kernel<<<1, 32>>>();
}
