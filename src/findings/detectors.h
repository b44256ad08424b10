/* The families of findings, one file each. analysis.c lists them. */
#pragma once

#include "findings/finding.h"

/* What the recording itself lacks, and why. */
struct detector coverage_detector(struct pool *pool);
/* Work whose launches torch.profiler's window missed. */
struct detector before_window_detector(struct pool *pool);
/* sync-in-step */
struct detector step_sync_detector(struct pool *pool);
/* capture-invalidated */
struct detector broken_capture_detector(struct pool *pool);
/* cuda-error, allocation-retried */
struct detector error_detector(struct pool *pool);
/* graph-never-replayed, graph-recaptured */
struct detector graph_detector(struct pool *pool);
/* graph-never-replayed, under torch.compile */
struct detector compiled_graph_detector(struct pool *pool);
/* cudnn-fallback */
struct detector cudnn_fallback_detector(struct pool *pool);
/* cudnn-plan-churn */
struct detector cudnn_churn_detector(struct pool *pool);
/* cudnn-slow-engine, cudnn-plans-not-visible */
struct detector cudnn_engine_detector(struct pool *pool);
/* library-mismatch */
struct detector library_detector(struct pool *pool);
/* event-rerecorded, event-misuse */
struct detector event_fault_detector(struct pool *pool);
/* event-leak, event-churn, event-blocked */
struct detector event_cost_detector(struct pool *pool);
