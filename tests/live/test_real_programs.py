"""Stock Debian programs, checked against valgrind."""

import re
import signal
import subprocess

import pytest
from harness import ROOT

pytestmark = pytest.mark.sources

# valgrind adds LD_PRELOAD, and some programs allocate by the size of their environment.
VALGRIND = ["valgrind.bin", "--run-libc-freeres=no", "--run-cxx-freeres=no"]
WORKLOADS = ROOT / "scripts/bench/inputs"
SMALL_TABLE = "create table t as select hex(value) from generate_series(1, 300)"


def assert_whole(dump):
    for process in dump.processes:
        cut = sum(site["allocations"] for site in process["sites"] if not site["stack_complete"])
        assert cut <= process["heap"]["allocations"] / 1000
        assert process["dropped_events"] == 0
        assert process["untracked_frees"] == 0 or not process["from_start"]
    assert dump.findings == []


def make_repository(lab):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    lab.run("git", "init", "-q", "repository")
    # A newer git would repack the repository in the background, between two runs.
    lab.run("git", "-C", "repository", "config", "maintenance.auto", "false")
    for folder in ("src", "tests", "bpf"):
        lab.run("cp", "-r", ROOT / folder, "repository")
        lab.run("git", "-C", "repository", "add", ".")
        lab.run("git", "-C", "repository", *identity, "commit", "-qm", folder)
    lab.run("chown", "-R", "--reference=.", "repository")


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/sqlite3", ":memory:", f".read {WORKLOADS}/index.sql"],
        pytest.param(["/usr/bin/sqlite3", ":memory:", SMALL_TABLE], marks=pytest.mark.port),
        ["/usr/bin/git", "-C", "repository", "log", "--stat", "--patch"],
        ["/usr/bin/jq", '[paths | join(".")] | sort', str(ROOT / "tests/samples/dump-v1.json")],
    ],
    ids=["sqlite3", "small-sqlite3", "git", "jq"],
)
def test_counts_equal_valgrinds(lab, command):
    if "repository" in command:
        make_repository(lab)
    lab.environment = {"PATH": "/usr/bin:/bin", "HOME": str(lab.folder), "LD_PRELOAD": ""}
    reference = lab.start([*VALGRIND, *command]).finish()
    numbers = re.search(
        r"in use at exit: (\S+) bytes in (\S+) blocks.*usage: (\S+) allocs, (\S+) frees",
        reference.report.replace(",", "").replace("allocs", "allocs,"),
        re.DOTALL,
    )
    run = lab.trace(command)
    heap = run.dump.process["heap"]
    ours = [heap[key] for key in ("live_bytes", "live_blocks", "allocations", "frees")]
    assert ours == [int(number) for number in numbers.groups()]
    assert run.output == reference.output
    assert_whole(run.dump)


def test_clang_has_whole_stacks(lab):
    (lab.folder / "small.cc").write_text(
        "#include <vector>\nint size(int n) { return std::vector<int>(n).size(); }\n"
    )
    dump = lab.trace(["clang++", "-O2", "-c", "small.cc"]).dump
    assert dump.process["heap"]["allocations"] > 20000
    assert_whole(dump)


def test_python_has_whole_stacks(lab):
    lab.environment["PYTHONMALLOC"] = "malloc"
    dump = lab.trace(["/usr/bin/python3", "-c", "import decimal, json, sqlite3, ssl"]).dump
    assert dump.process["heap"]["allocations"] > 50000
    assert_whole(dump)


def test_ctrl_c_on_a_running_python(lab):
    script = (
        "import sys\nkept = []\nprint('ready', flush=True)\n"
        "for line in sys.stdin: kept.append(bytes(10**6)); print('done', flush=True)"
    )
    target = lab.start_ready(["/usr/bin/python3", "-c", script])
    tracer = lab.attach(target.pid)
    for _ in range(5):
        target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert 5 * 10**6 <= dump.process["heap"]["live_bytes"] < 5.1 * 10**6
    assert_whole(dump)
    target.step()


def test_the_demo_prints_its_leak(lab):
    demo = subprocess.run([ROOT / "scripts/demo"], capture_output=True, text=True, check=True)
    assert re.search(r"1\.9 MiB  read_request  docs/examples/leaky\.c:13 ", demo.stderr)
