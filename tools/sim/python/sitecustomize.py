"""Makes Python use the stand-ins. tools/simgpu puts this folder on PYTHONPATH.

A framework finds NVIDIA's libraries through DT_RPATH and by full path, and both beat
LD_LIBRARY_PATH. So the stand-ins are loaded just before it is imported, with RTLD_LOCAL as the
real ones would be.
"""

import os
import sys

# The driver and NVML are not linked by anything, so the search path is enough for them.
LOADED_ON_DEMAND = ("libcuda.so.1", "libnvidia-ml.so.1")
FRAMEWORKS = ("torch", "jax", "cupy", "numba")


def load_stand_ins(folder: str) -> None:
    import ctypes

    sonames = sorted(name for name in os.listdir(folder) if ".so." in name)
    for soname in sonames:
        if soname not in LOADED_ON_DEMAND:
            ctypes.CDLL(os.path.join(folder, soname), os.RTLD_LOCAL)

    # A load by full path would map the real library beside its stand-in.
    real_dlopen = vars(ctypes)["_dlopen"]

    def dlopen(path: str | None, mode: int) -> object:
        soname = os.path.basename(path or "")
        return real_dlopen(os.path.join(folder, soname) if soname in sonames else path, mode)

    vars(ctypes)["_dlopen"] = dlopen


def show_device_file() -> None:
    """JAX looks for the kernel driver's file before it tries CUDA."""
    exists = os.path.exists
    os.path.exists = lambda path: path == "/dev/nvidiactl" or exists(path)


class LoadBeforeFramework:
    """An import hook that finds nothing itself."""

    loaded = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "jax":
            show_device_file()
        if name in FRAMEWORKS and not self.loaded:
            self.loaded = True
            load_stand_ins(os.environ["SIMGPU_FOLDER"])


def run_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if "SIMGPU_FOLDER" in os.environ:
    sys.meta_path.insert(0, LoadBeforeFramework())
run_hidden_sitecustomize()
