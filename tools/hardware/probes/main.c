/* probe NAME [SECONDS]: prints what CUDA and CUPTI do. tools/hardware/facts.py judges it. */
#include "observer.h"
#include "probes.h"

double allowed_seconds = 5;

static const struct scenario_case probes[] = {
    {"early-start", probe_early_start},
    {"injection", probe_injection},
    {"correlation", probe_correlation},
    {"wrap", probe_wrap},
#if CUDA_VERSION >= 13000
    {"chevrons", probe_chevrons},
#endif
    {"cublas", probe_cublas},
    {"foreign-event", probe_foreign_event},
    {"flush", probe_flush},
    {"second-client", probe_second_client},
    {"clocks", probe_clocks},
    {"endurance", probe_endurance},
    {"endurance-api-kinds", probe_endurance_with_api_kinds},
    {"graph-nodes", probe_graph_nodes},
    {"graph-update", probe_graph_update},
    {"child-graph", probe_child_graph},
    {"bystander", probe_bystander},
    {0},
};

SITE static void run(const struct scenario_case *probe)
{
    unwind_goal = __builtin_return_address(0);
    probe->run();
}

int main(int argc, char **argv)
{
    if (argc > 2)
        allowed_seconds = strtod(argv[2], NULL);
    for (const struct scenario_case *probe = probes; argc > 1 && probe->name; probe++) {
        if (strcmp(probe->name, argv[1]) == 0) {
            run(probe);
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: %s NAME [SECONDS], where NAME is one of:", argv[0]);
    for (const struct scenario_case *probe = probes; probe->name; probe++)
        fprintf(stderr, " %s", probe->name);
    fputc('\n', stderr);
    return 2;
}
