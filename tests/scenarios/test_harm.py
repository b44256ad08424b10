"""The recorder never harms the job, and counts what it could not keep."""

import os
import shutil
import signal
import subprocess

import pytest
from support import BUILD, RECORDER, Recording, environment, record, recorded, scenario
from support.ledger import assert_all_linked

HARM, RIGGED = scenario("harm"), scenario("rigged")
RIVAL = BUILD / "tests/scenarios/rival_preload.so"
EARLY = BUILD / "tests/scenarios/early_preload.so"
MAKES_IT_SPEAK = {"CUTRAIL_LEVEL": "nonsense"}
# The simulator's ledger is a file too, and these cases are about the recorder's.
NO_LEDGER = ("env", "-u", "SIMGPU_LEDGER")


def launch_calls(recording):
    return sum(process["launch_calls"] for process in recording.report["processes"])


def preloading(*libraries):
    return "env", "LD_PRELOAD=" + ":".join(map(str, libraries))


@pytest.mark.parametrize("state", ["broken", "full"])
def test_stderr_is_a_pipe_that_takes_nothing(tmp_path, state):
    reading, writing = os.pipe()
    with open(reading, "rb") as reader, open(writing, "wb", buffering=0) as writer:
        if state == "broken":
            reader.close()
        else:
            os.set_blocking(writing, False)
            while writer.write(bytes(4096)):
                pass
            os.set_blocking(writing, True)
        command = recorded(tmp_path, HARM, "broken-stderr")
        variables = environment(**MAKES_IT_SPEAK)
        subprocess.run(command, env=variables, stderr=writer, timeout=20, check=True)
    assert_all_linked(Recording(tmp_path))


def test_nothing_is_said_into_a_file_that_took_stderrs_number(tmp_path):
    recording = record(tmp_path, HARM, "reused-stderr", **MAKES_IT_SPEAK)
    assert (tmp_path / "data").read_text() == ""
    assert "CUTRAIL_LEVEL=nonsense" in recording.text


@pytest.mark.unsanitized
def test_job_reuses_every_descriptor_in_the_middle_of_a_write(tmp_path):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 9):
        pytest.skip("the writer has descriptors of its own from Linux 5.9")
    recording = record(tmp_path, *NO_LEDGER, RIGGED, "reused-descriptors")
    assert (recording.report["gpu_ops"]["linked"], recording.findings()) == (200, [])


def test_file_size_limit_of_zero(tmp_path):
    assert "File too large" in record(tmp_path, *NO_LEDGER, HARM, "no-files").job.stderr


def test_small_file_size_limit_loses_nothing(tmp_path):
    report = record(tmp_path, *NO_LEDGER, HARM, "small-files", CUTRAIL_RING_SIZE="8M").report
    assert (report["gpu_ops"]["linked"], report["loss"]["records"]) == (10_000, 0)


@pytest.mark.unsanitized
def test_full_disk_is_counted_and_recording_resumes(tmp_path):
    recording = record(tmp_path, RIGGED, "full-disk")
    assert recording.job.stderr.count("No space left on device") == 1
    assert list(recording.report["loss"]["by_place"]) == ["disk"]
    assert recording.report["gpu_ops"]["linked"] >= 200
    assert recording.report["gpu_ops"]["without_operator"] == 0


@pytest.mark.unsanitized
def test_deleted_folder_is_made_again(tmp_path):
    (process,) = record(tmp_path, RIGGED, "deleted-folder").report["processes"]
    assert process["end"] == "clean"
    assert process["launch_calls"] >= 100


@pytest.mark.unsanitized
def test_stalled_disk_drops_and_counts_every_call(tmp_path):
    options = {"CUTRAIL_RING_SIZE": "128K", "CUTRAIL_LEVEL": "calls"}
    recording = record(tmp_path, RIGGED, "stalled-disk", **options)
    kept = sum(call["name"] == "cudaFree" for call in recording.calls)
    assert 0 < kept < 10_000
    assert recording.report["loss"]["by_place"] == {"ring": 10_000 - kept}


@pytest.mark.parametrize(
    ("how", "rounds", "status"),
    [
        (signal.SIGTERM.value, 3, -signal.SIGTERM),
        (signal.SIGSEGV.value, 11, -signal.SIGSEGV),
        (signal.SIGABRT.value, 23, -signal.SIGABRT),
        (signal.SIGKILL.value, 61, -signal.SIGKILL),
        ("_exit", 37, 3),
        ("exec", 17, 3),
    ],
)
@pytest.mark.unsanitized
def test_sudden_end_keeps_its_status_and_every_call(tmp_path, how, rounds, status):
    options = {"HOW": how, "ROUNDS": rounds, "CUTRAIL_RING_DIR": tmp_path}
    recording = record(tmp_path, *NO_LEDGER, HARM, "ending", status=status, **options)
    ops = recording.report["gpu_ops"]
    assert launch_calls(recording) == ops["linked"] + ops["unconfirmed"] == 100 * rounds


def test_rings_that_a_kill_left_half_made_are_removed(tmp_path):
    (tmp_path / "cutrail-1-0-0.ring").touch()
    (tmp_path / "cutrail-1-0-1.ring").write_bytes(bytes(1 << 18))
    record(tmp_path, scenario("threads"), 1, 1, CUTRAIL_RING_DIR=tmp_path)
    assert list(tmp_path.glob("*.ring")) == []


@pytest.mark.parametrize("case", ["cancelled", "small-stack", "at-exit", "profiler-in-child"])
def test_job_is_unharmed_and_wholly_recorded(tmp_path, case):
    assert_all_linked(record(tmp_path, HARM, case))


@pytest.mark.unsanitized
def test_many_short_lived_threads_share_a_few_rings(tmp_path):
    options = {"CUTRAIL_RING_DIR": tmp_path / "missing"}
    job = ("bash", "-c", f"ulimit -v {2 << 20}; exec {scenario('threads')} 2 1 1000")
    recording = record(tmp_path, *NO_LEDGER, *job, MALLOC_ARENA_MAX=1, **options)
    assert recording.report["gpu_ops"]["linked"] == 2000


@pytest.mark.unsanitized
def test_cuda_is_used_before_the_recorders_constructor(tmp_path):
    assert_all_linked(record(tmp_path, *preloading(RECORDER, EARLY), "true"))


@pytest.mark.unsanitized
def test_forks_while_another_thread_launches(tmp_path):
    recording = record(tmp_path, *NO_LEDGER, HARM, "forks", CUTRAIL_RING_SIZE="16M")
    ops = recording.report["gpu_ops"]
    assert (ops["linked"], recording.findings()) == (launch_calls(recording), [])


@pytest.mark.unsanitized
@pytest.mark.parametrize(("case", "level"), [("fork-in-lookup", "off"), ("fork-in-start", "full")])
def test_child_forked_at_an_awkward_moment_does_not_hang(tmp_path, case, level):
    record(tmp_path, *preloading(RECORDER, RIVAL), RIGGED, case, CUTRAIL_LEVEL=level)


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", [(RECORDER, RIVAL), (RIVAL, RECORDER)], ids=["after", "before"])
def test_another_preload_still_gets_its_calls(tmp_path, order):
    assert record(tmp_path, *preloading(*order), HARM, "allocation").job.stdout == "42\n"


def test_cudnn_that_the_job_never_calls_is_listed_but_not_called(tmp_path):
    library = shutil.copy(RIVAL, tmp_path / "libcudnn.so.9")
    (process,) = record(tmp_path, HARM, "unused-library", LIBRARY=library).report["processes"]
    assert [each["version"] for each in process["libraries"] if each["name"] == "cudnn"] == ["9"]


@pytest.mark.parametrize("last_registration_wins", [0, 1])
@pytest.mark.parametrize("major", [12, 13])
def test_jobs_own_profiler_gets_its_buffers_and_no_others(tmp_path, major, last_registration_wins):
    switches = {"SIMGPU_CUDA": major, "SIMGPU_LAST_REGISTRATION_WINS": last_registration_wins}
    recording = record(tmp_path, scenario("harm", major), "own-profiler", **switches)
    assert (launch_calls(recording), recording.report["gpu_ops"]["linked"]) == (600, 300)


@pytest.mark.unsanitized
def test_steady_state_takes_no_lock_and_makes_no_system_call(tmp_path):
    launches = 3000
    recording = record(tmp_path, *NO_LEDGER, scenario("steady"), launches, CUTRAIL_RING_SIZE="8M")
    warming, steady = (list(map(int, line.split())) for line in recording.job.stdout.splitlines())
    assert min(warming) > 0
    locks, allocations = steady
    assert locks == 0
    # CUPTI asks for a buffer every 600 kernels, and there may not be enough in circulation yet.
    assert allocations <= launches // 500
    assert recording.report["gpu_ops"]["linked"] == 2 * launches
