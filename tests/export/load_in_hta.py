"""Loads each folder of Kineto files in HTA, and prints what it found for each rank."""

import json
import sys

from hta.trace_analysis import TraceAnalysis


def describe(folder: str) -> dict[int, dict[str, float]]:
    analysis = TraceAnalysis(trace_dir=folder, include_last_profiler_step=True)
    breakdown = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
    ranks = {}
    for rank, events in analysis.t.get_all_traces().items():
        ops = events[events["stream"] > 0]
        ranks[rank] = {
            "gpu_ops": len(ops),
            "linked": int((ops["index_correlation"] > 0).sum()),
            "compute_us": float(breakdown.loc[rank, "compute_time(us)"]),
        }
    return ranks


if __name__ == "__main__":
    print(json.dumps([describe(folder) for folder in sys.argv[1:]]))
