"""What chakra_trace_link and chakra_converter demand of a Kineto file and its host trace.

Several of these faults are silent in Chakra, where they only lose or repeat GPU nodes."""

from itertools import pairwise

from export.outputs import slices

LAUNCHES = {
    *("cudaLaunchKernel", "cudaLaunchKernelExC", "cudaLaunchCooperativeKernel"),
    *("cuLaunchKernel", "cuLaunchKernelEx"),
    *("cudaMemcpy", "cudaMemcpyAsync", "cudaMemcpyToSymbol", "cudaMemcpyFromSymbol"),
}
HTA_LAUNCHES = {"cudaLaunchKernel", "cudaLaunchKernelExC", "cuLaunchKernel", "cudaMemcpyAsync"}
COLLECTIVES = ("allreduce", "allgather", "reducescatter", "broadcast", "alltoall")
ATTRIBUTES = {"rf_id", "fw_parent", "seq_id", "scope", "tid", "fw_tid", "op_schema"}
PROCESS = "[pytorch|profiler|execution_trace|process]"
THREAD = "[pytorch|profiler|execution_trace|thread]"


def by_unique(items, key):
    found = {key(item): item for item in items}
    assert len(found) == len(items), "an ID is used twice"
    return found


def attributes(node):
    return {attribute["name"]: attribute["value"] for attribute in node["attrs"]}


def check_host_trace(host):
    """Returns the operators' nodes by record function ID."""
    assert host["schema"] == "1.1.1-chakra.0.0.4"
    assert {"pid", "time", "start_ts", "finish_ts"} <= host.keys()
    nodes = by_unique(host["nodes"], lambda node: node["id"])
    assert nodes[1]["name"] == PROCESS
    for node in nodes.values():
        assert attributes(node).keys() >= ATTRIBUTES
        for side in node["inputs"], node["outputs"]:
            assert len({len(side[key]) for key in ("values", "shapes", "types", "strides")}) == 1
        assert node["ctrl_deps"] in nodes
        assert node["ctrl_deps"] < node["id"] or node["id"] == 1
        assert (node["ctrl_deps"] == 1) == (node["name"] in (PROCESS, THREAD)), "not in a thread"
    operators = [node for node in nodes.values() if node["ctrl_deps"] != 1]
    return by_unique(operators, lambda node: attributes(node)["rf_id"])


def check_kernel_name(name):
    if "ncclKernel" in name or "ncclDevKernel" in name:
        folded = name.replace("_", "").lower()
        assert "ncclDevKernel_SendRecv" in name or any(kind in folded for kind in COLLECTIVES), name


def check_exclusive_durations(operators):
    """In floating point, as Chakra has it, no operator lasts longer than one that holds it."""
    spans = sorted((s["tid"], float(s["ts"]), float(s["dur"])) for s in operators)
    for (thread, start, duration), (other, its_start, its_duration) in pairwise(spans):
        if thread == other and its_start + its_duration <= start + duration:
            assert duration >= (its_start + its_duration) - its_start, "exclusive duration"


def link(device, host):
    """Checks the pair, and returns each GPU operation that becomes a node, with its parent."""
    spans = slices(device, "cpu_op", "user_annotation")
    assert any(span["name"].startswith("ProfilerStep#") for span in spans), "no step"
    assert slices(device, "cpu_op"), "no operator"
    assert slices(device, "cuda_runtime"), "no runtime call"
    assert all(event["dur"] >= 0 for event in slices(device))
    assert all("id" in event for event in device["traceEvents"] if event.get("cat") == "ac2g")

    nodes = check_host_trace(host)
    operators = [span for span in spans if "ProfilerStep" not in span["name"]]
    check_exclusive_durations(operators)
    by_external_id = by_unique(operators, lambda span: span["args"]["External id"])
    by_unique(operators, lambda span: span["args"]["Record function id"])
    calls = [e for e in slices(device, "cuda_runtime", "cuda_driver") if e["name"] in LAUNCHES]
    launches = by_unique(calls, lambda call: call["args"].get("correlation"))

    linked = []
    for op in slices(device, "kernel", "gpu_memcpy"):
        args = op["args"]
        assert isinstance(args["stream"], int)
        assert args["stream"] > 0
        check_kernel_name(op["name"])
        assert args["correlation"] in launches, "No CUDA runtime operator found"
        assert args.get("External id") in by_external_id, "Missing parent CPU operator"
        launch, parent = launches[args["correlation"]], by_external_id[args["External id"]]
        assert launch["name"] in HTA_LAUNCHES
        assert parent["tid"] == launch["tid"]
        assert parent["ts"] < launch["ts"], "the parent must begin strictly earlier"
        node = nodes[parent["args"]["Record function id"]]
        assert node["name"] == parent["name"]
        linked.append((op, node))
    first_step = next(span for span in spans if "ProfilerStep" in span["name"])
    assert linked or not first_step["dur"], "HTA has nothing to analyse"
    return linked
