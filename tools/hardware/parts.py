"""The order of the checks, in parts that each end within eight minutes."""

from dataclasses import dataclass

from .check import Check
from .frameworks import framework_checks
from .kit import Kit
from .machine import Machine
from .probing import endurance_checks, plan_check, probe_checks
from .scenarios import scenario_checks
from .slowdown import slowdown_checks
from .torch_jobs import torch_checks
from .trouble import trouble_checks, wear_check

# With the last kill and the archive, this stays under eight minutes.
SECONDS = 450
FIRST_SECONDS = 120
FIRST = ("torch/training-transformer", "slowdown/default")
QUESTIONS = {
    "first": "does a PyTorch job record whole, and what does that cost?",
    "pytorch": "do PyTorch's graphs, compiler, allocator and profiler?",
    "cuda-13": "does CUDA behave as the recorder assumes?",
    "endurance": "do times outlast a long run of graph replays?",
    "frameworks": "do other frameworks and their profilers work under the recorder?",
    "slowdown": "what does each level cost, and how much of that is CUPTI's?",
    "cuda-12": "does the older CUDA behave alike?",
}
PART_NAMES = list(QUESTIONS)


@dataclass(frozen=True)
class Part:
    name: str
    question: str
    seconds: float
    checks: list[Check]


def all_parts(kit: Kit, machine: Machine) -> list[Part]:
    def cuda(major: int) -> list[Check]:
        kinds = probe_checks, scenario_checks, trouble_checks
        return [check for kind in kinds for check in kind(kit, machine, major)]

    pytorch, slowdown = torch_checks(kit, machine), slowdown_checks(kit, machine)
    newest = machine.newest_major
    checks = {
        "first": [check for check in pytorch + slowdown if check.name in FIRST],
        "pytorch": [*(c for c in pytorch if c.name not in FIRST), plan_check(kit, machine)],
        "cuda-13": cuda(13),
        "endurance": [wear_check(kit, machine, newest), *endurance_checks(kit, machine, newest)],
        "frameworks": framework_checks(kit),
        "slowdown": [check for check in slowdown if check.name not in FIRST],
        "cuda-12": cuda(12),
    }
    return [
        Part(name, question, FIRST_SECONDS if name == "first" else SECONDS, checks[name])
        for name, question in QUESTIONS.items()
    ]
