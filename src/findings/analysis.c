#include "findings/analysis.h"

#include "base/memory.h"
#include "findings/detectors.h"

/* One to a line. */
/* clang-format off */
static struct detector (*const families[])(struct pool *pool) = {
    broken_capture_detector,
    error_detector,
    graph_detector,
    compiled_graph_detector,
    cudnn_fallback_detector,
    cudnn_churn_detector,
    cudnn_engine_detector,
    library_detector,
    coverage_detector,
    before_window_detector,
};
/* clang-format on */

enum {
    FAMILY_COUNT = COUNT_OF(families)
};

void analysis_init(struct analysis *analysis, struct trace *trace)
{
    *analysis = (struct analysis){trace, linker_create(trace)};
    totals_init(&analysis->totals, &trace->pool);
    job_init(&analysis->job, &trace->pool);

    struct detector detectors[FAMILY_COUNT];
    struct link_sink sinks[2 + FAMILY_COUNT] = {totals_sink(&analysis->totals),
                                                job_sink(&analysis->job)};
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        detectors[i] = families[i](&trace->pool);
        sinks[2 + i] = detectors[i].sink;
    }
    VEC_EACH(process, &trace->processes)
        linker_run(analysis->linker, *process, sinks, COUNT_OF(sinks));

    totals_conclude(&analysis->totals);
    job_conclude(&analysis->job, &analysis->findings);
    for (size_t i = 0; i < FAMILY_COUNT; i++) {
        detectors[i].conclude(detectors[i].sink.self, &analysis->totals, &analysis->findings);
        if (detectors[i].destroy)
            detectors[i].destroy(detectors[i].sink.self);
    }
    findings_rank(&analysis->findings);
}

void analysis_finish(struct analysis *analysis)
{
    VEC_FINISH(&analysis->findings);
    job_finish(&analysis->job);
    totals_finish(&analysis->totals);
    linker_destroy(analysis->linker);
}
