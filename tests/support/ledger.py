"""Holds a recording of one process to the simulator's own account of what ran, and why."""

from . import nanoseconds

KINDS = {"kernel": "kernel", "gpu_memcpy": "memcpy", "gpu_memset": "memset"}


def paired_with_ledger(recording):
    """Each GPU operation with its ledger entry, matched by where and when it ran and not by ID."""
    base = recording.export["baseTimeNanoseconds"]
    entries = {(e["device"], e["stream"], e["start_ns"]): e for e in recording.ledger}
    ops = {
        (op["args"]["device"], op["args"]["stream"], base + nanoseconds(op["ts"])): op
        for op in recording.gpu_ops
    }
    assert len(entries) == len(recording.ledger) > 0
    assert len(ops) == len(recording.gpu_ops)
    assert ops.keys() == entries.keys()
    return [(op, entries[place]) for place, op in ops.items()]


def true_api(call):
    return call["args"].get("api", call["name"])


def assert_links_equal_ledger(recording, api_matches=str.__eq__):
    calls = {call["args"].get("correlation"): call for call in recording.calls}
    for op, entry in paired_with_ledger(recording):
        args = op["args"]
        call = calls[args["correlation"]]
        assert KINDS[op["cat"]] == entry["kind"]
        assert nanoseconds(op["dur"]) == entry["duration_ns"]
        assert args["correlation"] % 2**32 == entry["correlation"]
        assert call["tid"] == entry["tid"]
        assert api_matches(true_api(call), entry["api"]), (call, entry)
        assert args.get("graph node id", 0) == entry["graph_node"]
        capture = entry["capture"]
        assert ("capture api" in args) == bool(capture), (op, entry)
        if capture:
            assert args["capture correlation"] % 2**32 == capture["correlation"], (op, entry)
            assert args["capture tid"] == capture["tid"]
            assert api_matches(args["capture api"], capture["api"]), (op, entry)


def assert_all_linked(recording, **options):
    """Nothing is lost or unlinked, and every link is the ledger's."""
    ops = recording.report["gpu_ops"]
    assert ops["linked"] == ops["total"] == len(recording.ledger)
    assert ops["time_ns"] == sum(entry["duration_ns"] for entry in recording.ledger)
    assert ops["unconfirmed"] == ops["without_operator"] == 0
    assert recording.report["loss"]["records"] == 0
    launches = {entry["correlation"] for entry in recording.ledger}
    assert [p["launch_calls"] for p in recording.report["processes"]] == [len(launches)]
    assert_links_equal_ledger(recording, **options)
