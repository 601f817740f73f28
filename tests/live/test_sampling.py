"""--sample: the gate, sampling inside BPF, and what may be said from samples."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import MEMTRACE, ROOM_FOR_A_BURST, fixture, is_probed, read_line, wait_until
from test_allocators import PRELOADS, other_notes

GATE = MEMTRACE.with_name("libmemtrace-gate.so")
MIB = 1 << 20
FUNCTIONS = (
    "malloc calloc realloc reallocarray memalign aligned_alloc posix_memalign valloc".split()
)
each_allocator = pytest.mark.parametrize("preload", PRELOADS.values(), ids=PRELOADS.keys())


def sample(lab, command, interval, preload="", *flags, **options):
    """With an interval of 1 byte every block is a sample, so figures must be exact."""
    lab.environment.setdefault("MEMTRACE_SEED", "1")
    command = ["env", f"LD_PRELOAD={GATE}:{preload}", *command] if preload else command
    run = lab.trace(command, f"--sample={interval}", *flags, **options)
    return run, run.dump, run.dump.processes[-1]


def assert_near(dump, function, truth):
    sites = dump.sites(function)
    deviation = sum(site["error"]["live_bytes"] ** 2 for site in sites) ** 0.5
    assert abs(sum(site["live_bytes"] for site in sites) - truth) <= 4.5 * deviation + 1
    assert deviation < truth / 5


def semaphore(pid):
    notes = subprocess.check_output(["readelf", "-n", GATE], text=True)
    maps = Path(f"/proc/{pid}/maps").read_text()
    start = int(re.search(r"^(\w+)-.*libmemtrace-gate", maps, re.M)[1], 16)
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start + int(re.search(r"Semaphore: (\w+)", notes)[1], 16))
        return memory.read(1)[0]


@each_allocator
def test_each_function_counts_once(lab, preload):
    run, dump, process = sample(lab, fixture("sampled", "family"), 1, preload)
    assert (process["sampler"], process["dropped_events"], other_notes(process)) == ("gate", 0, [])
    assert "inside BPF" not in run.report
    for function in FUNCTIONS:
        assert dump.total("live_bytes", f"by_{function}") == 102400, function
        assert dump.total("live_blocks", f"by_{function}") == 100, function
    assert dump.total("live_bytes", "outlives_a_failure") == 1024
    assert dump.total("temporary", "outlives_a_failure") == 1
    assert process["mapped"]["live_bytes"] == 0
    assert not any("memtrace-gate" in (frame["module"] or "") for frame in dump.frames)
    assert all(site["stack_complete"] for site in dump.sites("main"))


@each_allocator
def test_new_and_delete(lab, preload):
    _, dump, process = sample(lab, fixture("operators", "leaks"), 1, preload)
    assert process["sampler"] == "gate"
    assert dump.total("live_bytes", "void leak_each_form<Plain>()") == 2 * 1000
    assert dump.total("live_bytes", "void leak_each_form<Aligned>()") == 2 * 2560
    for kind in ("Plain", "Aligned"):
        assert dump.total("allocations", f"void delete_each_form<{kind}>()") == 2 * 1200
        assert dump.total("live_bytes", f"void delete_each_form<{kind}>()") == 0


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc"])
def test_bad_alloc_is_still_caught(lab, allocator):
    run, dump, _ = sample(lab, fixture("operators", "fails"), 1, PRELOADS[allocator])
    assert run.output == "caught\n" * 3
    assert dump.total("live_bytes", "fails()") == 3 * 777


def test_operators_that_come_late_or_are_replaced(lab):
    plugin = fixture("plugin_cxx.so")[0]
    _, dump, _ = sample(lab, fixture("host", "in_turn", plugin), 1, stdin=b"\n\n")
    assert dump.total("live_bytes", line=("plugin_cxx.cc", "kept")) == 5000
    sample(lab, fixture("own_new", "other_forms"), 1)


@pytest.mark.parametrize("interval", [1, "4K"])
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_no_free_is_missed_between_threads(lab, allocator, interval):
    """At one byte, there are more samples than the gate has room for."""
    _, dump, process = sample(lab, fixture("sampled", "hand_over"), interval, PRELOADS[allocator])
    assert process["dropped_events"] == 0
    assert dump.total("live_blocks", "make_blocks") == dump.total("live_blocks", "free_blocks") == 0
    assert abs(dump.total("allocations", "make_blocks") - 400000) < 20000


@pytest.mark.essential
@pytest.mark.kernel
def test_children_inherit_samples_and_draw_their_own(lab):
    _, dump, _ = sample(lab, fixture("sampled", "forks"), "256K", "", "--follow")
    parent, *children = dump.processes
    assert dump.total("live_bytes", "make_blocks", process=parent) > 0 and len(children) == 5
    assert {dump.total("live_bytes", "make_blocks", process=child) for child in children} == {0}
    assert len({dump.total("live_bytes", "hold_medium", process=child) for child in children}) > 1


def test_a_childs_frees_are_seen_while_its_siblings_probes_are_removed(lab):
    _, dump, _ = sample(lab, fixture("sampled", "fork_storm"), "4K", "", "--follow")
    live = [dump.total("live_bytes", "fork_storm", process=each) for each in dump.processes]
    assert live == [MIB] + [0] * 300


def test_estimates_are_near_and_repeat_with_their_seed(lab):
    run, dump, _ = sample(lab, fixture("sampled", "sizes", 64), "512K")
    for function in ("hold_small", "hold_medium", "hold_large"):
        assert_near(dump, function, 64 * MIB)
    assert (dump.document["mode"], dump.document["sample_interval"]) == ("sampled", 512 << 10)
    assert "; estimated " in run.report and "heap figures are estimates" in run.report
    assert re.search(r"~\S+ MiB  hold_small .*\(\S+ MiB to \S+ MiB, ", run.report)

    totals = [sample(lab, fixture("sampled", "sizes", 64), "512K")[2]["heap"]["live_bytes"]]
    assert totals == [dump.process["heap"]["live_bytes"]]


@pytest.mark.parametrize("build", ["sampled-static", "sampled-musl"])
@pytest.mark.parametrize("via, sampler", [("auto", "gate"), ("uprobes", "bpf")])
def test_a_command_that_preloading_misses_is_spliced(lab, build, via, sampler):
    command = ["sh", "-c", '"$@"; "$@"', "sh", *fixture(build, "family")]
    run, dump, process = sample(lab, command, 1, "", "--follow", "--via", via)
    assert run.report.count("is sampled inside BPF") == (sampler == "bpf")
    assert process["sampler"] == sampler
    for function in FUNCTIONS:
        assert dump.total("live_bytes", f"by_{function}", process=process) == 102400, function
    assert dump.total("live_bytes", "outlives_a_failure", process=process) == 1024


@pytest.mark.kernel
@pytest.mark.parametrize(
    "preload, is_spliced",
    [(f"{GATE}", False), (f"libjemalloc.so.2:{GATE}", True)],
    ids=["gated", "gate-too-late"],
)
def test_attaching(lab, links, preload, is_spliced):
    target = lab.start_ready(["env", f"LD_PRELOAD={preload}", *fixture("sampled", "steps")])
    tracer = lab.attach(target.pid, "--sample=64K")
    target.step()
    dump = tracer.finish(signal.SIGINT).dump
    assert dump.process["sampler"] == "gate" and "inside BPF" not in tracer.report
    assert ("memtrace-spliced" in Path(f"/proc/{target.pid}/maps").read_text()) == is_spliced
    assert_near(dump, "hold_medium", 16 * MIB)


def test_the_gate_sleeps_wakes_and_starts_clean(lab, links):
    target = lab.start_ready(["env", f"LD_PRELOAD={GATE}", *fixture("sampled", "steps")])
    for interval, ending in (
        ("1G", signal.SIGKILL),
        ("16K", signal.SIGINT),
        ("64K", signal.SIGINT),
    ):
        assert semaphore(target.pid) == 0
        target.step()
        tracer = lab.attach(target.pid, f"--sample={interval}", ROOM_FOR_A_BURST)
        assert semaphore(target.pid) == 1
        target.step()
        tracer.finish(ending)
        assert not is_probed(target.pid)
        if ending == signal.SIGINT:
            assert_near(tracer.dump, "hold_medium", 16 * MIB)

    tracer = lab.attach(target.pid, ROOM_FOR_A_BURST)
    assert semaphore(target.pid) == 0
    target.step()
    (site,) = tracer.finish(signal.SIGINT).dump.sites("hold_medium")
    assert site["live_bytes"] == 16 * MIB


def test_a_second_tracer_leaves_the_first_ones_gate_alone(lab):
    target = lab.start_ready(["env", f"LD_PRELOAD={GATE}", *fixture("sampled", "steps")])
    tracers = {
        name: lab.attach(target.pid, f"--sample={interval}", "-o", name)
        for name, interval in (("first", "64K"), ("same", "64K"), ("other", "16K"))
    }
    target.step()
    for name, tracer in tracers.items():
        tracer.finish(signal.SIGINT)
        assert_near(lab.dump(name), "hold_medium", 16 * MIB)
    assert lab.dump("other").document["sample_interval"] == 16 << 10


def test_a_program_that_calls_its_allocator_by_name(lab):
    (lab.folder / "a.c").write_text(
        "#include <mimalloc.h>\n#include <stdlib.h>\nvoid *volatile p;\n"
        "int main(void) { p = malloc(1000); mi_free(p); p = mi_malloc(300); }"
    )
    lab.run("gcc", "-o", "a", "a.c", "-lmimalloc")
    run, dump, _ = sample(lab, ["./a"], 1)
    assert dump.total("live_bytes", "main") == 300 and "inside BPF" not in run.report


def test_a_gate_that_cannot_be_loaded_is_left_out(lab):
    (lab.folder / "private").mkdir(0o700)
    for file in (MEMTRACE, GATE):
        shutil.copy(file, lab.folder / "private")
    command = [
        "private/memtrace",
        "--sample",
        "-o",
        "dump.json",
        "--user",
        "nobody",
        "--",
        "ls",
        "/",
    ]
    run = lab.start(command).finish()
    assert "cannot read" in run.report and "ld.so" not in run.report and run.returncode == 0
    os.unlink(lab.folder / "private" / GATE.name)
    assert "is not beside memtrace" in lab.start(command).finish().report


def test_a_sanitized_program_still_starts(lab):
    (lab.folder / "a.c").write_text("int main(void) { return 7; }")
    lab.run("gcc", "-fsanitize=address", "-o", "a", "a.c")
    lab.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    sample(lab, ["./a"], "512K", status=7)


def test_only_supported_verdicts_are_given(lab):
    run, dump, _ = sample(lab, fixture("sampled", "trends"), "512K")
    trends = [
        dump.sites(name)[0]["growth"]["trend"]
        for name in ("hold_medium", "turn_over", "leak_slowly")
    ]
    assert trends == ["growing", "steady", None]
    assert re.search(
        r"LOST unknown \(sampled\).*UNDECIDED(.*\n)+UNDECIDED  .*\n.*leak_slowly", run.report
    )
    for condition, status in [
        ("leak", 24),
        ("finding", 24),
        ("growth=50M", 23),
        ("growth=125M", 24),
        ("growth=250M", 0),
        ("peak=100M", 23),
        ("peak=190M", 24),
        ("peak=300M", 0),
    ]:
        lab.read("report", "dump.json", "--fail-on", condition, status=status)

    assert (
        lab.read("report", "dump.json", "-f", "json").output
        == (lab.folder / "dump.json").read_text()
    )
    for name in ("a.pprof", "a.folded", "a.massif"):
        assert "estimates" in lab.read("report", "dump.json", "-o", name).report


def test_a_diff_knows_what_chance_explains(lab):
    for seed, size in ((1, 64), (2, 64), (3, 128)):
        lab.environment["MEMTRACE_SEED"] = str(seed)
        sample(lab, fixture("sampled", "sizes", size), "512K")
        os.rename(lab.folder / "dump.json", lab.folder / f"{seed}.json")
    changes = json.loads(lab.read("diff", "1.json", "2.json", "-f", "json").output)["changes"]
    assert changes and all(abs(each["change"]) <= each["error"] for each in changes)
    assert (
        "within the error of"
        in lab.read("diff", "1.json", "2.json", "--fail-on", "growth=1M", status=24).output
    )
    lab.read("diff", "1.json", "2.json", "--fail-on", "growth=100M")
    lab.read("diff", "1.json", "3.json", "--fail-on", "growth=100M", status=23)


def test_summaries_show_the_error(lab):
    run, _, _ = sample(lab, fixture("sampled", "trends"), "512K", "", "-i", "300ms")
    assert re.search(r"LIVE. ERROR .*\n *\S+M +\S+M ", run.report)


def test_a_costly_attach_warns_once(lab):
    target = lab.start_ready(fixture("sampled", "busy"))
    tracer = lab.attach(target.pid)
    assert "has moved to the gate" in read_line(tracer.stderr)
    warning = read_line(tracer.stderr)
    assert re.search(
        r"gate makes sampled .* times slower.* \d+% of a core.*--sample.*--max-overhead", warning
    )
    time.sleep(0.8)
    assert "of a core" not in tracer.finish(signal.SIGINT).report
    assert tracer.dump.process["overhead_ns"] > 0.25 * 0.8e9


@pytest.mark.kernel
def test_max_overhead_lets_go_and_keeps_what_it_has(lab):
    target = lab.start_ready(fixture("sampled", "busy"))
    tracer = lab.attach(target.pid, "--max-overhead", "5%", "--fail-on", "growth=1G").finish()
    process = tracer.dump.process
    assert (tracer.returncode, process["let_go"], process["ended"]) == (24, True, None)
    assert tracer.dump.total("allocations", "main") > 0
    assert "over the limit of 5%" in tracer.report and "no longer traced" in tracer.report
    assert target.poll() is None and not is_probed(target.pid)


def test_max_overhead_spares_the_other_processes(lab):
    script = f'{fixture("sampled")[0]} busy & exec {fixture("sampled")[0]} steps'
    run = lab.launch(["sh", "-c", script], "--max-overhead=5", "--follow")
    run.wait_for_tracing()
    assert "has moved to the gate" in read_line(run.stderr)
    pid = int(re.search(r"pid (\d+)\) is no longer traced", read_line(run.stderr))[1])
    wait_until(lambda: not is_probed(pid))
    for _ in range(2):
        run.expect("ready")
    run.step()
    os.kill(pid, signal.SIGKILL)
    assert run.finish().dump.total("live_bytes", "hold_medium") == 16 * MIB


@pytest.mark.parametrize(
    "flags, cause",
    [
        ("--sample=0", "out of range; give 1 byte to 1G"),
        ("--sample=lots", "--sample: 'lots' is not a size"),
        ("--sample 64K", "write --sample=64K"),
        ("--sample --scan", "a scan must know every block"),
        ("--max-overhead nan", "is not a percentage"),
    ],
)
def test_bad_usage(desk, flags, cause):
    assert cause in desk.refuse(*flags.split(), "--", "true")


def test_the_report_says_where_a_library_may_bypass_a_carried_gate(lab):
    target = lab.start_ready(["env", f"LD_PRELOAD={GATE}", *fixture("sampled", "steps")])
    report = lab.attach(target.pid, "--sample").finish(signal.SIGINT).report
    assert "RTLD_DEEPBIND or dlmopen bypass the gate" in report
    run = lab.trace(fixture("host", "in_turn", *fixture("plugin-1.so")), "--sample", stdin=b"")
    assert "bypass" not in run.report


@pytest.mark.parametrize("flags", [[], ["--no-follow"]])
def test_a_command_that_must_have_the_gate_does_not_run_without(lab, flags):
    (lab.folder / "a.cc").write_text(
        "#include <cstdio>\n#include <cstdlib>\nvoid (*volatile hook)();\n"
        'extern "C" [[gnu::noipa]] void *take(long n) { if (hook) hook(); return malloc(n); }\n'
        'int main() { try { puts(take(5) ? "ran" : ""); } catch (...) { return 1; } }'
    )
    lab.run("g++", "-O2", "-o", "a", "a.cc")
    flags = [*flags, "--allocator", "malloc=take"]
    assert "may throw" in lab.refuse("--sample", "--via", "gate", *flags, "--", "./a")
    run, dump, _ = sample(lab, ["./a"], 1, "", *flags)
    assert "sampled inside BPF" in run.report and dump.total("live_bytes", "main") == 4096 + 5
