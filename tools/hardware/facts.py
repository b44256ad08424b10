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
    if_stopped: str | None = None  # what it means if the probe hangs or dies just before this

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


def cure(name: str) -> list[Fact]:
    fact = f"outlast_with_{name.replace('-', '_')}"
    return [UNTIMED, Fact(fact, "no", {"yes": f"SIMGPU_DEVICE_BUFFER_CURE={name}"})]


def after_fault(name: str, lost: str) -> list[Fact]:
    return [
        needed("fault_shows_in_memory_query"),
        either_way(name, f"SIMGPU_FAULT_LOSES_TIMES={lost}"),
        Fact("faulting_kernel", None),
    ]


UNTIMED = Fact("records_without_times", None)
FLUSH = [
    needed("flush_gives_partial_buffer"),
    Fact("flush_withholds_finished_neighbour", "yes"),
    needed("unfinished_after_flush", "absent"),
    Fact("held_buffer", "timed", {ANY_OTHER: "SIMGPU_HELD_BUFFERS={}"}),
    Fact("flush_waits", "never", {ANY_OTHER: "SIMGPU_FLUSH_WAITS={}"}),
    needed("forced_flush_gives_finished_neighbour"),
    Fact("unfinished_after_forced_flush", "zero times"),
    needed("forced_record_comes_twice", "no"),
]

ENDURANCE_PROBES = {
    "endurance": [
        UNTIMED,
        Fact("node_times_outlast_pool", "no", {"yes": "SIMGPU_DEVICE_BUFFERS=reused"}),
        Fact("cpu_time_growth", None),
        Fact("device_mebibytes_taken", None),
        needed("pool_limit_holds"),
        Fact("stepping_down_brings_times", "yes"),
    ],
    "endurance-whole-replays": [
        UNTIMED,
        either_way("replay_times_outlast_pool", "SIMGPU_DEVICE_BUFFERS=kept-by-graphs"),
    ],
} | {f"endurance-{name}": cure(name) for name in ("api-kinds", "forced-flush", "restart", "pinned")}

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
    "reload": [either_way("names_survive_reload", "SIMGPU_STALE_KERNEL_NAMES=1")],
    "fabric": [Fact("fabric_refusal", "801", {"800": "SIMGPU_FABRIC_REFUSAL=800"})],
    "flush": FLUSH,
    "flush-pinned": FLUSH,
    "small-buffers": [
        needed("small_buffers_work"),
        either_way("max_records_is_honoured", "SIMGPU_HONOURS_MAX_RECORDS=0"),
    ],
    "fault": after_fault("times_survive_fault", "on-device"),
    "fault-pinned": after_fault("pinned_times_survive_fault", "always"),
    "second-client": [
        Fact(
            "buffers_go_to",
            "last registration",
            {"first registration": "SIMGPU_LAST_REGISTRATION_WINS=0"},
        )
    ],
    "clocks": [
        needed("times_with_default_clock", "on that clock"),
        Fact(
            "times_with_replaced_clock",
            "on that clock",
            {"zero times": "SIMGPU_CLOCK_CALLBACK_ZEROES_TIMES=1"},
        ),
    ],
    "restart": [
        either_way("replay_ids_survive_restart", "SIMGPU_RESTART_BREAKS_GRAPH_IDS=1"),
        Fact(
            "disabling_beside_work",
            "returns",
            {"hangs": "SIMGPU_DISABLING_KERNELS_DEADLOCKS=1"},
            if_stopped="hangs",
        ),
    ],
    "subscribers": [
        either_way("old_driver_refuses_sharing", "SIMGPU_OLD_DRIVER_REFUSES_SHARING=0"),
        needed("two_subscribers_share"),
    ],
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
