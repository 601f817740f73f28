"""Stacks through generated code, and its names from a perf map: Node, the JVM, and a small JIT."""

import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import FIXTURES, NOBODY, ROOT, fixture, line_of, read_line

NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]
UPLOADS = ROOT / "tests/fixtures/uploads.js"
JAVA = ["java", "-XX:-UsePerfData", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", FIXTURES]
OWN_TMP = """exec 3<"$0"; cd /; mount -t tmpfs none /tmp &&
cat <&3 >/tmp/jit && chmod +x /tmp/jit && exec /tmp/jit"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def ready(lab):
    """Waits for a target, and returns the path of its map, which is removed in the end."""
    paths = []

    def wait(child):
        pid = int(read_line(child.stdout).removeprefix("ready"))
        paths.append(Path(f"/tmp/perf-{pid}.map"))
        if pid != child.pid:
            child.wait_for_tracing()
        return paths[-1]

    yield wait
    lab.clean_up()
    for path in paths:
        path.unlink(missing_ok=True)


def dump_so_far(tracer):
    tracer.catch_up()
    return tracer.lab.dump(max(tracer.lab.folder.glob("dump*.json"), key=os.path.getmtime).name)


def tell(child, *commands):
    for command in commands:
        child.stdin.write(command.encode() + b"\n")
        child.expect("done")


def settle(tracer):
    """An address that has changed hands has no name until memtrace has caught up twice more."""
    for _ in range(4):
        tracer.catch_up()


def names_by_size(dump, process=None):
    """The generated frame that has allocated the block of each size."""
    sites = dump.sites("run_generated", process=process)
    assert all(site["stack_complete"] for site in sites)
    frames = {site["allocated_bytes"]: dump.frames[site["stack"][0]] for site in sites}
    assert all(frame["kind"] == "jit" and frame["module"] is None for frame in frames.values())
    return {size: frame["function"] for size, frame in frames.items()}


def blamed(report):
    """The functions that the report blames."""
    return re.findall(r"^ *~?[\d.]+ [KMG]?i?B  (\S+)  ", report, re.M)


def notes(dump):
    return " ".join(note for process in dump.processes for note in process["notes"])


@pytest.mark.kernel
@pytest.mark.sources
def test_names_are_split_and_code_may_grow(lab, ready):
    run = lab.launch(fixture("generated"))
    ready(run)
    names = [
        "plain_name",
        "JS:*get total /srv/my app/cart.js:12:7",
        "LazyCompile:~ file:///srv/main.mjs:1",
        "instance void [shop] Shop.Cart`1[System.__Canon]::Add(int32)[OptimizedTier1]",
        "void shop.Cart.<init>(int)",
        "\x1b[31mred",
    ]
    for place, name in enumerate(names):
        tell(run, f"write {place} 0", f"name {place} {name}", f"call {place} {1000 + place}")
        run.catch_up()
    dump = run.finish().dump
    sites = sorted(dump.sites("run_generated"), key=lambda site: site["live_bytes"])
    frames = [dump.frames[site["stack"][0]] for site in sites]
    assert [(frame["function"], frame["file"], frame["line"]) for frame in frames] == [
        ("plain_name", None, None),
        ("get total", "/srv/my app/cart.js", 12),
        ("(anonymous)", "/srv/main.mjs", 1),
        ("Shop.Cart`1[System.__Canon]::Add(int32)", None, None),
        ("void shop.Cart.<init>(int)", None, None),
        ("\x1b[31mred", None, None),
    ]
    assert len(names_by_size(dump)) == 6 and "generated code" not in notes(dump)
    assert "shop.Cart.<init>  " in run.report and "\x1b" not in run.report


@pytest.mark.sources
def test_a_name_can_come_late_but_only_for_the_same_code(lab, ready):
    run = lab.launch(fixture("generated"))
    ready(run)
    tell(run, "write 0 0", "write 1 0", "call 0 1000", "call 1 2000")
    assert names_by_size(dump_so_far(run)) == {1000: None, 2000: None}
    tell(run, "write 1 204", "name 0 stays", "name 1 newcomer")
    settle(run)
    tell(run, "call 1 3000", "write 2 0", "call 2 4000")
    run.catch_up()
    dump = run.finish(stdin=b"name 2 last\n").dump
    assert names_by_size(dump) == {1000: "stays", 2000: None, 3000: "newcomer", 4000: "last"}


@pytest.mark.sources
@pytest.mark.parametrize("how", ["text ", "rewrite"])
def test_an_address_that_changes_hands_lends_no_name(lab, ready, how):
    run = lab.launch(fixture("generated"))
    ready(run)
    tell(run, "write 0 0", "name 0 first", "call 0 1")
    run.catch_up()
    # The calls around the change are told apart by the bits of their sizes.
    run.stdin.write(f"call 0 2\n{how}\nname 0 other\ncall 0 4\n".encode())
    for _ in range(4):
        run.expect("done")
    settle(run)
    tell(run, "call 0 8")
    sizes = {name: size for size, name in names_by_size(run.finish().dump).items()}
    assert sizes["first"] in (1, 3) and sizes["other"] in (8, 12)


def test_an_old_map_does_not_name_new_code(lab, ready):
    run = lab.launch(fixture("generated"))
    ready(run)
    tell(run, "write 0 0", "name 0 gone", "call 0 1000")
    run.catch_up()
    tell(run, "write 0 204")
    time.sleep(0.15)
    settle(run)
    tell(run, "call 0 2000")
    assert names_by_size(run.finish().dump) == {1000: "gone", 2000: None}
    assert "lacks some names" in run.report


def test_a_fork_inherits_names_and_has_a_map_of_its_own(lab, ready):
    run = lab.launch(fixture("generated"), "--follow")
    ready(run)
    tell(run, "write 0 0", "name 0 inherited")
    tell(run, "write 1 0", "name 1 parents", "call 1 1000")
    run.catch_up()
    tell(run, "fork", "call 0 2000", "write 2 0", "name 2 childs", "call 2 3000")
    run.catch_up()
    parent, child = run.finish().dump.processes
    Path(f"/tmp/perf-{child['pid']}.map").unlink()
    assert names_by_size(run.dump, parent) == {1000: "parents"}
    assert {2000: "inherited", 3000: "childs"}.items() <= names_by_size(run.dump, child).items()


def make_stale(path):
    os.utime(path, (0, time.time() - 60))


def give_away(path):
    os.chown(path, NOBODY, NOBODY)


def make_link(path):
    other = path.with_suffix(".moved")
    path.rename(other)
    path.symlink_to(other)


def make_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.sources("uprobes")
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (make_stale, "was left by an earlier program"),
        (give_away, "is another user's"),
        (make_link, "or a link"),
        (make_pipe, "is not a file"),
    ],
)
def test_a_map_that_is_not_its_own_is_not_believed(lab, ready, spoil, cause):
    target = lab.start(fixture("generated"))
    path = ready(target)
    tell(target, "write 0 0", "name 0 untrue")
    spoil(path)
    tracer = lab.attach(target.pid)
    tell(target, "call 0 1000")
    tracer.finish(signal.SIGINT)
    path.with_suffix(".moved").unlink(missing_ok=True)
    assert names_by_size(tracer.dump) == {1000: None} and cause in tracer.report


def test_the_map_of_the_program_before_an_exec_is_passed_over(lab, ready):
    script = 'echo "0 7fffffffffff earlier" >/tmp/perf-$$.map; exec "$0"'
    run = lab.launch(["sh", "-c", script, *fixture("generated")])
    ready(run)
    tell(run, "write 0 0", "write 1 0", "name 1 own", "call 0 1000", "call 1 2000")
    assert names_by_size(run.finish().dump) == {1000: None, 2000: "own"}


def test_nonsense_is_skipped_and_a_limit_is_reported(lab, ready):
    target = lab.start(fixture("generated"))
    path = ready(target)
    nonsense = ["", "x y z", "1 2", "-1 -1 negative", "0 ffffffffffffffff all", "0 0 empty"]
    tell(target, *(f"text {line}" for line in nonsense), "write 0 0", "write 1 0", "write 2 0")
    tell(target, "name 0 " + "x" * 100_000, "name 1 sound")
    tracer = lab.attach(target.pid)
    tell(target, "call 0 1000", "call 1 2000")
    assert "lines of over 4.0 KiB" in notes(dump_so_far(tracer))
    with path.open("a") as file:
        file.write("\n" * (1 << 21))
    tell(target, "name 2 beyond", "call 2 3000")
    tracer.finish(signal.SIGINT)
    assert names_by_size(tracer.dump) == {1000: None, 2000: "sound", 3000: None}
    assert "reached a limit" in tracer.report


@pytest.mark.sources("uprobes", "gate")
def test_a_container_that_writes_its_map_as_it_exits(lab):
    target = lab.start(["unshare", "-mpf", "sh", "-c", OWN_TMP, *fixture("generated")])
    target.expect("ready 1")
    tracer = lab.attach(*target.children())
    tell(target, "write 0 0", "call 0 1000")
    tracer.catch_up()
    tracer.stop()
    target.finish(stdin=b"name 0 inside\n")
    assert names_by_size(tracer.finish(signal.SIGCONT).dump) == {1000: "inside"}


def assert_node_is_named(tracer):
    dump = tracer.dump
    sites = dump.sites(line=("uploads.js", "upload"))
    assert sum(site["live_bytes"] for site in sites) >= 40 * 50000 * 0.8
    assert all(site["stack_complete"] for site in sites if site["live_bytes"] >= 50000)
    assert "keepUpload" in blamed(tracer.report)
    assert f"uploads.js:{line_of('uploads.js', 'upload')}" in tracer.report
    assert "perf-basic-prof" not in tracer.report


@needs("node")
@pytest.mark.sources("nobody")
def test_node_launched(lab, ready):
    run = lab.launch(["node", *NODE_FLAGS, UPLOADS])
    ready(run)
    assert_node_is_named(run.finish(stdin=b"\n" * 5))
    assert run.dump.total("allocations", "pack") > 0


@needs("node")
@pytest.mark.sources("uprobes")
@pytest.mark.parametrize("flags", [[], ["--via", "auto", "--sample=4K"]], ids=["exact", "sampled"])
def test_node_attached(lab, ready, flags):
    target = lab.start(["node", *NODE_FLAGS, UPLOADS])
    ready(target)
    tracer = lab.attach(target.pid, *flags)
    # Node's first collection fills the ring with stacks whose rules are yet to be learnt.
    for _ in range(3):
        target.step()
        tracer.catch_up()
    assert_node_is_named(tracer.finish(signal.SIGINT))


@needs("node")
def test_node_without_its_flags_is_walked_and_told_of_them(lab, ready):
    target = lab.start(["node", UPLOADS])
    ready(target)
    tracer = lab.attach(target.pid)
    for _ in range(2):
        target.step()
        tracer.catch_up()
    sites = tracer.finish(signal.SIGINT).dump.process["sites"]
    assert sum(site["live_bytes"] for site in sites if site["stack_complete"]) >= 20 * 50000
    assert " ".join(NODE_FLAGS) in tracer.report
    assert " ".join(NODE_FLAGS) in lab.read("doctor", "-p", target.pid).output


def assert_java_is_named(tracer):
    assert {"Sessions.keepBuffer", "Sessions.<init>"} <= set(blamed(tracer.report))
    sites = tracer.dump.sites("void Sessions.keepBuffer()")
    assert sum(site["live_bytes"] for site in sites) >= 40 * 50000
    assert all(site["stack_complete"] for site in sites)
    assert "PreserveFramePointer" not in tracer.report


@needs("java")
@pytest.mark.sources("nobody")
def test_java_launched_with_a_map_at_its_exit(lab, ready):
    flags = "+PreserveFramePointer +UnlockDiagnosticVMOptions +DumpPerfMapAtExit -Inline"
    flags += " CompileCommand=quiet CompileCommand=compileonly,Sessions::*"
    run = lab.launch([*JAVA, "-Xcomp", *(f"-XX:{flag}" for flag in flags.split()), "Sessions"])
    ready(run)
    assert_java_is_named(run.finish(stdin=b"\n" * 10))


@needs("jcmd")
@pytest.mark.sources("uprobes")
def test_java_attached_with_a_map_on_request(lab, ready):
    target = lab.start([*JAVA, "-XX:+PreserveFramePointer", "-Xbatch", "Sessions"])
    ready(target)
    for _ in range(40):
        target.step()
    request = f"jcmd {target.pid} Compiler.perfmap"
    assert request in lab.read("doctor", "-p", target.pid).output
    tracer = lab.attach(target.pid)
    for _ in range(10):
        target.step()
    assert request in notes(dump_so_far(tracer))
    assert lab.start(request.split()).finish().returncode == 0
    assert_java_is_named(tracer.finish(signal.SIGINT))
    assert request not in tracer.report


@needs("java")
def test_a_java_heap_that_grows_is_told_of(lab, ready):
    target = lab.start([*JAVA, "-Xms256m", "-Xmn200m", "Sessions", "heap"])
    ready(target)
    tracer = lab.attach(target.pid, "--fail-on", "growth=20M")
    for _ in range(100):
        target.step()
        time.sleep(0.04)
    tracer.finish(signal.SIGINT)
    assert tracer.returncode == 23, tracer.report
    assert "the JVM's garbage-collected heap; use `jcmd" in tracer.report
    assert "-XX:+PreserveFramePointer" in tracer.report
