"""The growth verdict agrees with the kernel."""

import re
import signal
import time

import pytest
from harness import MEMTRACE, fixture, line_of

MIB = 1 << 20

# For each scenario that grows: the storage and the line of the first growing entry.
GROWING = {
    "memfd": ("shared", "memfd"),
    "sysv": ("shared", "sysv"),
    "own_break": ("mapped", "sbrk"),
    "reserved": ("touched", "touch"),
    "old_shared": ("touched", "touch"),
    "late_touch": ("malloc", "late touch"),
    "doubling": ("malloc", "doubling"),
    "deep_stacks": ("mapped", "thread"),
}
OTHERS = ["full_cache", "cache_and_leak", "sysv_detached", "spool", "raw_calls"]
THREADS = ["idle_stacks", "unjoined"]


def trace_together(lab, scenarios, *flags):
    """Returns each scenario's process in the dump, with its own report and exit status."""
    targets = {name: lab.start_ready(fixture("growing", name)) for name in scenarios}
    tracer = lab.attach(",".join(str(each.pid) for each in targets.values()), "-d", "3s", *flags)
    for target in targets.values():
        target.stdin.write(b"\n")
    dump = tracer.finish().dump
    results = {}
    for name, target in targets.items():
        target.kill()
        run = lab.memtrace("report", "dump.json", "-p", target.pid, "--fail-on", "growth=10M")
        results[name] = run.finish()
        (run.process,) = [each for each in dump.processes if each["pid"] == target.pid]
    return dump, results


def first_growing(report):
    assert "\nGROWING  " in report, report
    return report.split("\nGROWING  ")[1].splitlines()[1]


def place(marker):
    return f"growing.c:{line_of('growing.c', marker)} "


def check_growing(dump, run, storage, marker):
    assert run.returncode == 23 and place(marker) in first_growing(run.output), run.output
    assert ("first touched by" in first_growing(run.output)) == (storage == "touched")
    sites = dump.sites(line=("growing.c", marker), storage=storage, process=run.process)
    start, end = run.process["resident"].values()
    gained = sum(site["growth"]["gained_bytes"] for site in sites if "growth" in site)
    # Page faults are sampled only once memory has been seen to climb.
    least = 0.4 if storage == "touched" else 0.7
    assert least < gained / (end["total"] - start["total"]) < 1.3, run.output


def check_unexplained(run, words):
    assert run.returncode == 23 and words in run.output, run.output
    assert re.search(r"GROWING 0 B \+ \S+ MiB at no site", run.output)


@pytest.mark.parametrize(
    "source, flags",
    [("uprobes", []), ("nobody", []), ("auto", ["--sample=64K"])],
    ids=["uprobes", "nobody", "sampled"],
)
def test_each_way_to_grow(lab, flags):
    dump, runs = trace_together(lab, [*GROWING, *OTHERS, *THREADS], *flags)
    for name, (storage, marker) in GROWING.items():
        if storage == "touched" and lab.source == "nobody":
            check_unexplained(runs[name], "run memtrace as root to see who touches")
        else:
            check_growing(dump, runs[name], storage, marker)
    check_unexplained(runs["spool"], "most of all descriptor 3, /memfd:spool")
    check_unexplained(runs["raw_calls"], "that no site explains, mostly in its own mappings")
    assert "name it with --allocator" in runs["raw_calls"].output

    for name in ["full_cache", "cache_and_leak", "sysv_detached", *THREADS]:
        assert runs[name].returncode == 0, runs[name].output + runs[name].report
    for name in ["full_cache", "cache_and_leak"]:
        sites = dump.sites(line=("growing.c", "cache"), process=runs[name].process)
        assert sum(site["live_bytes"] for site in sites) > 10 * MIB
        assert {site["growth"]["trend"] for site in sites} == {"steady"}, runs[name].output
        assert "its blocks replace older ones" in runs[name].output
    assert "GROWING 0 B   STEADY" in runs["full_cache"].output
    if not flags:
        assert place("slow leak") in first_growing(runs["cache_and_leak"].output)
    assert runs["sysv_detached"].process["shared"]["live_blocks"] <= 1

    assert "costs addresses, not memory" in runs["idle_stacks"].output
    assert "were never joined" in runs["unjoined"].output
    assert "look for large local variables" in runs["deep_stacks"].output


@pytest.mark.kernel
def test_shared_memory_and_first_touches_are_seen(lab):
    targets = [lab.start_ready(fixture("growing", name)) for name in ("sysv", "reserved")]
    tracer = lab.attach(",".join(str(each.pid) for each in targets))
    for target in targets:
        target.stdin.write(b"\n")
    for number in range(1, 30):
        time.sleep(0.3)
        tracer.catch_up()
        dump = lab.dump(f"dump.{number}.json")
        if dump.sites(line=("growing.c", "touch"), storage="touched"):
            break
    else:
        pytest.fail(f"no first touch was seen: {[each['notes'] for each in dump.processes]}")
    assert dump.total("live_bytes", line=("growing.c", "sysv"), storage="shared") > MIB
    assert all(each["mapped"]["live_bytes"] == 0 for each in dump.processes)


@pytest.mark.sources("uprobes", "nobody")
def test_the_workers_that_a_master_already_has(lab):
    master = lab.start_ready(fixture("growing", "prefork"))
    run = lab.attach(master.pid, "-d", "1s").finish()
    dump = run.dump
    assert {each["pid"] for each in dump.processes} == {master.pid, *master.children()}
    assert f"in 3 workers of growing, the children of pid {master.pid}" in run.report
    assert run.report.count("\nGROWING  ") == 1 and place("leak") in first_growing(run.report)
    total = re.search(r"GROWING (\S+ \S+)", run.report)[1]
    assert first_growing(run.report).strip().startswith(total)

    worker = next(each for each in dump.processes if each["pid"] != master.pid)
    (site,) = dump.sites(line=("growing.c", "leak"), process=worker)
    assert worker["sites"][worker["older"][0]["resembles"]] == site
    assert "a guess, by their size" in run.report

    run = lab.attach(master.pid, "--no-follow").finish(signal.SIGINT)
    assert run.dump.process["pid"] == master.pid
    assert (
        "3 child processes that it already had were left out, because of --no-follow" in run.report
    )


def test_attaching_to_ones_own_shell_leaves_the_pipeline_alone(lab):
    pipeline = f'"{MEMTRACE}" -p $$ -d 300ms -o dump.json 2>&1 | cat'
    script = f"setsid sleep 30 >/dev/null 2>&1 & {pipeline}; kill $!"
    run = lab.start(["bash", "-c", script]).finish()
    assert [each["comm"] for each in run.dump.processes] == ["bash", "sleep"]
    assert "1 child process that it already had was left out, as part of" in run.output
