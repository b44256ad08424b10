/* Lists a trace's findings, and each GPU operation that took at least some microseconds. */
#include <cutrail/cutrail.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char *known(const char *text)
{
    return text ? text : "?";
}

static void print_if_slow(const cutrail_op *op, void *least_ns)
{
    if (cutrail_op_duration(op) >= *(uint64_t *)least_ns)
        printf("%" PRIu64 " ns\t%s:%" PRIu64 "\t%s\t%s\n", cutrail_op_duration(op),
               known(cutrail_op_file(op)), cutrail_op_line(op), known(cutrail_op_operator(op, 0)),
               cutrail_op_name(op));
}

int main(int count, char **arguments)
{
    char error[1024] = "usage: slow_kernels PATH MICROSECONDS";
    cutrail_trace *trace = count == 3 ? cutrail_open(arguments[1], error, sizeof error) : NULL;
    if (!trace) {
        fprintf(stderr, "%s\n", error);
        return 2;
    }
    uint64_t least_ns = 1000 * strtoull(arguments[2], NULL, 10);
    cutrail_each_op(trace, print_if_slow, &least_ns);

    const cutrail_finding *finding;
    for (size_t i = 0; (finding = cutrail_finding_at(trace, i)); i++)
        printf("[%s] %s\n", cutrail_finding_id(finding), cutrail_finding_message(finding));
    cutrail_close(trace);
    return 0;
}
