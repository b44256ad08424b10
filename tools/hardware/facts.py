"""What each probe should observe, and what it means when it observes something else."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .check import Row, Status

UNKNOWN = "unknown: "
ANY_OTHER = "*"


@dataclass(frozen=True)
class Fact:
    name: str
    default: str | None  # what the simulator does; None for a measurement
    # By observed value, the setting that makes the simulator do the same. {} is that value.
    switches: Mapping[str, str] = field(default_factory=dict)
    needed: bool = False  # the recorder goes wrong if neither the default nor a switch matches

    def judge(self, observed: str) -> Row:
        if observed.startswith(UNKNOWN):
            return Row(Status.SKIPPED, observed.removeprefix(UNKNOWN), self.name)
        switch = None
        if self.default is None:
            status, meaning = Status.NOTED, ""
        elif observed == self.default:
            status, meaning = Status.PASSED, ", the simulator's default"
        elif pattern := self.switches.get(observed) or self.switches.get(ANY_OTHER):
            switch = pattern.format(observed)
            status, meaning = Status.DIFFERS, f", not {self.default}; matches {switch}"
        elif self.needed:
            status, meaning = Status.FAILED, f", but the recorder relies on {self.default}"
        else:
            status, meaning = Status.DIFFERS, f", not {self.default}; no SIMGPU switch matches"
        return Row(status, observed + meaning, self.name, observed, self.default, switch)


def needed(name: str, value: str = "yes") -> Fact:
    return Fact(name, value, needed=True)


def either_way(name: str, switch_for_no: str) -> Fact:
    return Fact(name, "yes", {"no": switch_for_no})


ENDURANCE = [
    Fact("kernels_replayed", None),
    needed("kernels_without_times", "0"),
    Fact("device_mebibytes_taken", None),
]

PROBES = {
    "early-start": [
        needed("works_before_cuinit"),
        Fact("first_id", "1", {ANY_OTHER: "SIMGPU_FIRST_CORRELATION={}"}),
        Fact("first_id_after_unsubscribing", "1", {ANY_OTHER: "SIMGPU_FIRST_CORRELATION={}"}),
    ],
    "injection": [needed("injected_in_cuinit"), needed("works_from_injection")],
    "correlation": [
        either_way("ids_without_api_kinds", "SIMGPU_IDS_NEED_API_KINDS=1"),
        Fact("nested_call_has_callback", "yes"),
        needed("nested_call_shares_id"),
        needed("unwinds_from_runtime_callback"),
        needed("unwinds_from_driver_callback"),
        needed("ids_with_api_kinds"),
    ],
    "wrap": [Fact("id_after_wrap", "1", {"0": "SIMGPU_WRAP_SKIPS_ZERO=0"})],
    "chevrons": [
        Fact(
            "chevron_callback",
            "505",
            dict.fromkeys(["211", "none"], "SIMGPU_CHEVRON_CALLBACK={}"),
        ),
        Fact("chevron_has_driver_callback", "yes"),
    ],
    "cublas": [
        needed("every_kernel_has_a_launch"),
        Fact("kernel_without_callback", "none", {ANY_OTHER: "SIMGPU_INTERNAL_LAUNCH={}"}),
        Fact("unfamiliar_launch_call", "none", {ANY_OTHER: "SIMGPU_FUTURE_API=cuLaunch*"}),
        needed("unwinds_through_cublas"),
    ],
    "foreign-event": [Fact("error_for_foreign_event", "400")],
    "flush": [
        needed("flush_gives_partial_buffer"),
        Fact("flush_waits_for_gpu", "no"),
        Fact("flush_withholds_finished_neighbour", "yes"),
        needed("unfinished_after_flush", "absent"),
        needed("forced_flush_waits_for_gpu", "no"),
        needed("forced_flush_gives_finished_neighbour"),
        Fact("unfinished_after_forced_flush", "zero times"),
        needed("forced_record_comes_twice", "no"),
    ],
    "second-client": [
        Fact(
            "buffers_go_to",
            "last registration",
            {"first registration": "SIMGPU_LAST_REGISTRATION_WINS=0"},
        )
    ],
    "clocks": [
        needed("times_with_default_clock", "on that clock"),
        needed("times_with_replaced_clock", "on that clock"),
        needed("times_with_clock_replaced_again", "on that clock"),
    ],
    "endurance": ENDURANCE,
    "endurance-api-kinds": ENDURANCE,
    "graph-nodes": [
        needed("created_inside_launch"),
        needed("id_readable_when_created"),
        needed("created_names_graph"),
        Fact("members_when_created", "graph node"),
        needed("dependency_names_both_nodes"),
        Fact("members_for_dependency", "graph node dependency"),
        Fact("members_when_cloned", "graph originalGraph node originalNode"),
        Fact("destruction_names_node", "yes"),
        Fact("destruction_names_graph", "yes"),
        needed("destruction_is_announced"),
        Fact("members_when_node_destroyed", "graph node"),
        Fact("members_when_graph_destroyed", "graph"),
        needed("replay_has_launch_id"),
        needed("clones_lead_to_capture"),
    ],
    "graph-update": [
        needed("record_names_new_kernel"),
        either_way("node_ids_survive_update", "SIMGPU_STABLE_NODE_IDS=0"),
        either_way("update_names_source", "SIMGPU_UPDATE_NAMES_SOURCE=0"),
    ],
    "child-graph": [either_way("child_clones_lead_to_capture", "SIMGPU_CHILD_CLONE_CALLBACKS=0")],
    "bystander": [needed("capture_survives_device_queries"), needed("capture_survives_flushes")],
}

COMPILED_PLANS = [
    Fact("plan_json_readable", "yes", {"no": "SIMGPU_CUDNN_PLAN_JSON=refused"}),
    Fact("plan_json_bytes", None),
    Fact("plan_json_milliseconds", None),
]
