"""What this machine has: a device, and NVIDIA's libraries from PyTorch's wheels or a toolkit."""

import json
import os
import platform
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from .check import Failed, Session, Skipped
from .kit import HERE, Unusable

MAJORS = (12, 13)
SIMULATED_NAME = "Simulated GPU"


def soname(library: str, major: int) -> str:
    return f"lib{library}.so.{9 if library == 'cudnn' else major}"


def installations() -> list[list[Path]]:
    """Groups of folders whose libraries belong together, the preferred group first."""
    groups = []
    torch = find_spec("torch")
    if torch and torch.origin:
        package = Path(torch.origin).parent
        groups.append([*sorted(package.parent.glob("nvidia/*/lib")), package / "lib"])
    search_path = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    groups.append([Path(folder).absolute() for folder in search_path if folder])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    roots = [
        *map(Path, filter(None, [os.environ.get("CUDA_HOME"), sys.prefix])),
        *sorted(Path("/usr/local").glob("cuda*")),
        *sorted(cache.glob("cutrail/cuda-*")),
    ]
    groups += [[root / part for part in ("lib64", "lib", "extras/CUPTI/lib64")] for root in roots]
    return [*groups, [Path(f"/usr/lib/{platform.machine()}-linux-gnu")], [Path("/usr/lib64")]]


def find_libraries(major: int, groups: list[list[Path]]) -> dict[str, Path]:
    """From the first group that has both cudart and CUPTI. Mixing groups could mix releases."""
    for folders in groups:
        found = {
            library: folder / soname(library, major)
            for library in ("cudart", "cupti", "cublas", "cudnn")
            for folder in reversed(folders)
            if (folder / soname(library, major)).exists()
        }
        if {"cudart", "cupti"} <= found.keys():
            return found
    return {}


@dataclass(frozen=True)
class Machine:
    device: str
    driver: int  # as cuDriverGetVersion gives it
    libraries: dict[int, dict[str, Path]]  # by CUDA major; only those that the driver can run
    has_torch: bool
    device_count: int = 1

    @property
    def simulated(self) -> bool:
        return self.device == SIMULATED_NAME

    @property
    def records_per_device_buffer(self) -> int:
        """The simulator is given smaller buffers, so that they wear out in a moment."""
        return 1000 if self.simulated else 100_000

    def library_path(self, major: int, *needed: str) -> str:
        """LD_LIBRARY_PATH for a C program. PyTorch finds its own libraries, and never gets this."""
        found = self.libraries.get(major)
        if not found:
            raise Skipped(f"no cudart and CUPTI for CUDA {major} that this driver can run")
        if b"cudaLibraryLoadData" not in found["cudart"].read_bytes():
            raise Skipped(f"{found['cudart']} is older than CUDA 12.8")
        for library in needed:
            if library not in found:
                raise Skipped(f"{soname(library, major)} was not found")
        folders = [str(path.parent) for path in found.values()]
        inherited = os.environ.get("LD_LIBRARY_PATH", "")
        return ":".join(filter(None, dict.fromkeys([*folders, inherited])))

    def need_torch(self) -> None:
        if not self.has_torch:
            raise Skipped(f"{sys.executable} has no PyTorch; name one that has in PYTHON")

    @property
    def newest_major(self) -> int:
        return max(self.libraries, default=max(MAJORS))


def survey(session: Session) -> Machine:
    try:
        device = json.loads(session.run(sys.executable, HERE / "device.py"))
    except Failed as failure:
        raise Unusable(
            f"there is no usable GPU ({failure}), and this is not running under tools/simgpu"
        ) from None
    groups = installations()
    if device["name"] == SIMULATED_NAME:
        # NVIDIA's libraries cannot run on the simulated driver.
        groups = [[Path(os.environ.get("SIMGPU_FOLDER", "")).resolve()]]
    libraries = {
        major: found
        for major in MAJORS
        if major <= device["driver"] // 1000 and (found := find_libraries(major, groups))
    }
    has_torch = find_spec("torch") is not None
    if not libraries and not has_torch:
        raise Unusable("found neither PyTorch nor cudart and CUPTI; set PYTHON or CUDA_HOME")
    return Machine(device["name"], device["driver"], libraries, has_torch, device["count"])
