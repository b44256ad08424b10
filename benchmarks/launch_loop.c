/* launch_loop LAUNCHES: launches from under 25 frames, and prints the thread's and the process's
 * CPU nanoseconds per launch and the peak resident KiB. */
#include <sys/resource.h>
#include <time.h>

#include "scenario.h"

enum {
    DEPTH = 25,
    WARM_UP = 10000
};

static double cpu_time(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

SITE static void launch_under(int depth, long launches)
{
    if (depth)
        launch_under(depth - 1, launches);
    for (long i = 0; !depth && i < launches; i++)
        LAUNCH(alpha, 0);
    __asm__ volatile("");
}

int main(int argc, char **argv)
{
    long launches = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (launches < 1)
        return 2;
    load_kernels();
    launch_under(DEPTH, WARM_UP);
    double thread = cpu_time(CLOCK_THREAD_CPUTIME_ID), process = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
    launch_under(DEPTH, launches);
    OK(cudaDeviceSynchronize());
    thread = cpu_time(CLOCK_THREAD_CPUTIME_ID) - thread;
    process = cpu_time(CLOCK_PROCESS_CPUTIME_ID) - process;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%f %f %ld\n", thread / (double)launches, process / (double)launches, usage.ru_maxrss);
}
