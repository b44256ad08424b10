/* probe NAME [SECONDS [RECORDS]]: prints what CUDA and CUPTI do, for facts.py to judge. */
#include "observer.h"
#include "probes.h"

double allowed_seconds = 5;
uint64_t records_per_device_buffer = 100000;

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
    {"reload", probe_reload},
    {"fabric", probe_fabric},
    {"flush", probe_flush},
    {"flush-pinned", probe_flush_pinned},
    {"small-buffers", probe_small_buffers},
    {"fault", probe_fault},
    {"fault-pinned", probe_fault_pinned},
    {"second-client", probe_second_client},
    {"clocks", probe_clocks},
    {"restart", probe_restart},
    {"subscribers", probe_subscribers},
    {"endurance", probe_endurance},
    {"endurance-whole-replays", probe_endurance_whole_replays},
    {"endurance-api-kinds", probe_endurance_api_kinds},
    {"endurance-forced-flush", probe_endurance_forced_flush},
    {"endurance-restart", probe_endurance_restart},
    {"endurance-pinned", probe_endurance_pinned},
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
    if (argc > 3)
        records_per_device_buffer = strtoull(argv[3], NULL, 10);
    for (const struct scenario_case *probe = probes; argc > 1 && probe->name; probe++) {
        if (strcmp(probe->name, argv[1]) == 0) {
            run(probe);
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: %s NAME [SECONDS [RECORDS]], where NAME is one of:", argv[0]);
    for (const struct scenario_case *probe = probes; probe->name; probe++)
        fprintf(stderr, " %s", probe->name);
    fputc('\n', stderr);
    return 2;
}
