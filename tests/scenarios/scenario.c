#include "scenario.h"

const char scenario_ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                            ".visible .entry alpha() { ret; }\n"
                            ".visible .entry beta() { ret; }\n"
                            ".visible .entry gamma() { ret; }\n";

cudaKernel_t alpha, beta, gamma_kernel;

void expect_status(int status, int expected, const char *call, const char *file, int line)
{
    if (status == expected)
        return;
    fprintf(stderr, "%s:%d: %s gave %d, not %d\n", file, line, call, status, expected);
    exit(EXIT_FAILURE);
}

void load_kernels(void)
{
    cudaLibrary_t library;
    OK(cudaLibraryLoadData(&library, scenario_ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryGetKernel(&alpha, library, "alpha"));
    OK(cudaLibraryGetKernel(&beta, library, "beta"));
    OK(cudaLibraryGetKernel(&gamma_kernel, library, "gamma"));
}

cudaStream_t new_stream(void)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

const struct scenario_case *find_case(int argc, char **argv, const struct scenario_case *cases)
{
    for (const struct scenario_case *each = cases; argc > 1 && each->name; each++)
        if (strcmp(each->name, argv[1]) == 0)
            return each;
    fprintf(stderr, "usage: %s CASE, one of:", argv[0]);
    for (; cases->name; cases++)
        fprintf(stderr, " %s", cases->name);
    fputc('\n', stderr);
    exit(2);
}

int run_case(int argc, char **argv, const struct scenario_case *cases)
{
    const struct scenario_case *chosen = find_case(argc, argv, cases);
    load_kernels();
    chosen->run();
    OK(cudaDeviceSynchronize());
    return EXIT_SUCCESS;
}

long peak_resident_kib(void)
{
    char line[256];
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            peak = strtol(line + strlen("VmHWM:"), NULL, 10);
    OK(!peak || fclose(status));
    return peak;
}
