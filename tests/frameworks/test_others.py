"""Frameworks other than PyTorch, and profilers that look CUPTI up at run time. Those that .venv
lacks run in the lanes of tools/matrix."""

from importlib.util import find_spec

import pytest
from support import PYTHON, ROOT, run_recorded
from support.ledger import assert_all_linked
from support.marks import marked, place
from support.ranks import complaints

JOBS = ROOT / "tools/hardware/jobs"


def needs(module):
    return pytest.mark.skipif(not find_spec(module), reason=f"{module} is a lane of tools/matrix")


def recorded_whole(folder, script):
    recording = run_recorded(folder, PYTHON, "-B", JOBS / script)
    assert_all_linked(recording)
    assert complaints(recording) == []
    assert recording.findings("recorder-note", "cupti-lent", "cudnn-plans-not-visible") == []
    return recording


def operations_at(recording, script, mark):
    line = marked(JOBS / script, mark)
    return sum(s["gpu_ops"] for s in recording.report["sources"] if place(s) == line)


@needs("triton")
def test_proton_with_its_own_copy_of_cupti(tmp_path):
    assert recorded_whole(tmp_path, "proton_profile.py").job.stdout == "20\n"


@needs("jax")
def test_jax_with_cudnn_and_its_profiler(tmp_path):
    recording = recorded_whole(tmp_path, "jax_convnet.py")
    profiled, after = (operations_at(recording, "jax_convnet.py", m) for m in ("profiled", "after"))
    assert int(recording.job.stdout) == profiled == after > 0
    plans = {plan["operation"] for plan in recording.report["cudnn_plans"] if plan["gpu_ops"]}
    assert plans == {"conv_fwd", "conv_bwd_filter"}


@needs("cupy")
def test_cupy_with_a_graph(tmp_path):
    recording = recorded_whole(tmp_path, "cupy_arrays.py")
    assert operations_at(recording, "cupy_arrays.py", "scale") == 20
    assert [graph["replays"] for graph in recording.report["graphs"]] == [10]


@needs("numba")
def test_numba_cuda(tmp_path):
    recording = recorded_whole(tmp_path, "numba_kernel.py")
    assert operations_at(recording, "numba_kernel.py", "launch") == 20


@needs("cupti")
def test_cupti_python(tmp_path):
    recording = recorded_whole(tmp_path, "cupti_python.py")
    assert recording.job.stdout == "40\n"
    assert operations_at(recording, "numba_kernel.py", "launch") == 150
