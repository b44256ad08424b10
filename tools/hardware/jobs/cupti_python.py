"""cupti-python, used as benchmarks use it: with no subscription, and a cuptiFinalize after each
turn. It prints how many kernels that timed."""

from typing import Any

from cupti import cupti
from numba_kernel import repeat

KERNELS = cupti.ActivityKind.CONCURRENT_KERNEL
durations: list[int] = []


def take(records: list[Any]) -> None:
    durations.extend(record.end - record.start for record in records if record.kind == KERNELS)


repeat(10)
for _ in range(2):
    cupti.activity_enable(KERNELS)
    cupti.activity_register_callbacks(lambda: (8 << 20, 0), take)
    repeat(20)
    cupti.activity_flush_all(0)
    cupti.activity_disable(KERNELS)
    cupti.finalize()
    repeat(50)
print(sum(duration > 0 for duration in durations))
