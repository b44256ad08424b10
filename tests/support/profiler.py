"""What torch.profiler says about each GPU operation, from a trace with "line N" markers in it."""

import json
from bisect import bisect_right
from dataclasses import dataclass

from . import GPU_CATEGORIES

ENGINE = "autograd::engine::evaluate_function: "


@dataclass
class Truth:
    kind: str
    name: str
    job: str
    operator: dict  # the innermost one's event
    node: str | None
    line: int | None  # of backward work: the forward line, if there is one


def around(events, inner):
    return (e for e in events if e["ts"] <= inner["ts"] <= e["ts"] + e["dur"])


def read_truths(path, jobs):
    """In the order of launch."""
    events = [e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "X"]
    events.sort(key=lambda event: event["ts"])
    annotations = [e for e in events if e["cat"] == "user_annotation"]
    markers = [e for e in annotations if e["name"].startswith("line ")]
    marker_times = [marker["ts"] for marker in markers]
    job_spans = [e for e in annotations if e["name"] in jobs]
    operators = [e for e in events if e["cat"] == "cpu_op"]
    by_id = {e["args"]["External id"]: e for e in operators}
    # Operators carry the number of the next node, so the last to carry one has made that node.
    makers = {
        e["args"]["Sequence number"]: e
        for e in operators
        if "Sequence number" in e["args"] and not e["args"]["Fwd thread id"]
    }

    def line_at(event):
        return int(markers[bisect_right(marker_times, event["ts"]) - 1]["name"].split()[1])

    def truth(op):
        operator = by_id[op["args"]["External id"]]
        root = next(e for e in around(operators, operator) if e["tid"] == operator["tid"])
        node, cause = None, operator
        if root["name"].startswith(ENGINE):
            node = root["name"].removeprefix(ENGINE)
            cause = makers.get(root["args"].get("Sequence number"))
        job = next(around(job_spans, operator))["name"]
        return Truth(op["cat"], op["name"], job, operator, node, cause and line_at(cause))

    gpu_ops = [e for e in events if e["cat"] in GPU_CATEGORIES]
    return [truth(op) for op in sorted(gpu_ops, key=lambda op: op["args"]["correlation"])]
