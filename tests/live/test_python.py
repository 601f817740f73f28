"""Python's frames and objects. PYTHONS has the interpreters to try, apart by colons."""

import http.client
import json
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from harness import (
    MEMTRACE,
    ROOM_FOR_A_BURST,
    ROOT,
    SLOWNESS,
    fixture,
    line_of,
    read_line,
    wait_until,
)

DEBIANS = "/usr/bin/python3"


def script(python, name, *arguments):
    return [python, "-B", str(ROOT / "tests/fixtures/python" / name), *arguments]


def line(name, marker):
    return line_of(f"python/{name}", marker)


def python_frames(dump, site):
    frames = (dump.frames[index] for index in site["stack"])
    return [frame for frame in frames if frame.get("kind") == "python"]


def places(dump, site):
    return [(frame["function"], frame["line"]) for frame in python_frames(dump, site)]


def entries(report, heading):
    """The function and the line of each entry in one list of the report."""
    section = report.split(f"\n{heading}  ")[1].split("\n", 1)[1]
    listed = re.match(r"( .*\n)*", section)[0]
    return [(name, int(number)) for name, number in re.findall(r"B  (\S+)  \S+:(\d+) ", listed)]


def leads_to_gate(pid):
    """Whether a variable of the interpreter points into a spliced gate."""
    rows = [row.split() for row in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    spans = [([int(part, 16) for part in row[0].split("-")], row) for row in rows]
    gates = [span for span, row in spans if "memtrace-spliced" in " ".join(row)]
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for (start, end), row in spans:
            if row[1] == "rw-p" and re.search(r"/(lib)?python[\d.]+(\.so[\d.]*)?$", row[-1]):
                memory.seek(start)
                words = memoryview(memory.read(end - start)).cast("Q")
                if any(low <= word < high for low, high in gates for word in words):
                    return True
    return False


def check_shapes(dump):
    sites = [site for each in dump.processes for site in each["sites"]]
    site_of = {site["live_bytes"]: site for site in sites if site["live_blocks"] == 1}.__getitem__

    def at(function, marker):
        return function, line("shapes.py", marker)

    take = at("take", "take")
    assert places(dump, site_of(70001))[:3] == [take, at("plain", "plain"), at("main", "main")]
    assert places(dump, site_of(70002))[1:3] == [
        at("numbers", "generator"),
        at("generated", "consumer"),
    ]
    assert places(dump, site_of(70003))[1:3] == [at("inner", "coroutine"), at("outer", "awaits")]
    assert places(dump, site_of(70004))[1] == at("threaded", "thread")
    assert "main" not in dump.functions(site_of(70004)["stack"])
    assert places(dump, site_of(70006))[1] == at("größe_名", "unicode")
    assert places(dump, site_of(70008))[1] == ("long", 9002)
    for size in range(70001, 70007):
        assert site_of(size)["stack_complete"]

    called_back = dump.functions(site_of(70005)["stack"])
    (sorter, *_) = [depth for depth, name in enumerate(called_back) if "qsort" in (name or "")]
    assert called_back.index("compare") < sorter < called_back.index("through_c")

    deep = site_of(70007)
    assert not deep["stack_complete"]
    assert set(places(dump, deep)[1:]) == {at("recurse", "recursion")}

    for number in range(100):
        made = (f"made_{number // 2:02}", 2 + number % 2)
        assert places(dump, site_of(80000 + number))[1] == made
    return site_of


@pytest.mark.every_python
@pytest.mark.sources
@pytest.mark.distro
@pytest.mark.port
def test_frames_of_a_launched_program(lab, python):
    site_of = check_shapes(
        dump := lab.trace(script(python, "shapes.py"), "--no-scan", "--follow").dump
    )
    assert places(dump, site_of(70009))[1] == ("forked", line("shapes.py", "child"))


@pytest.mark.every_python
@pytest.mark.parametrize("flags", [(), ("--sample=2K",), ("--sample=2K", "--via", "uprobes")])
@pytest.mark.port
def test_frames_of_an_attached_program(lab, python, flags):
    target = lab.start_ready(script(python, "shapes.py", "later"))
    tracer = lab.attach(target.pid, ROOM_FOR_A_BURST, *flags)
    target.step()
    check_shapes(tracer.finish(signal.SIGINT).dump)
    assert not leads_to_gate(target.pid)
    target.step()


@pytest.mark.kernel
def test_frames_are_read_on_this_kernel(lab):
    program = "def keep():\n    return bytes(99999)\n\nimport os\nkept = keep()\nos._exit(0)"
    dump = lab.trace([DEBIANS, "-IS", "-c", program], "--via", "uprobes", "--no-scan").dump
    (site,) = dump.sites("keep")
    assert places(dump, site) == [("keep", 2), ("<module>", 5)]


@pytest.mark.every_python
@pytest.mark.sources("auto", "nobody")
@pytest.mark.parametrize("flags", [(), ("--sample=8K",)])
@pytest.mark.port
def test_a_growing_dict_is_blamed_on_its_lines(lab, python, flags):
    target = lab.start_ready(script(python, "sessions.py"))
    flags = ("-d", 2 * SLOWNESS, "--fail-on", "growth=100K", "--top=9", *flags)
    run = lab.attach(target.pid, ROOM_FOR_A_BURST, *flags).finish()
    assert run.returncode == 23, run.report

    growing = entries(run.report, "GROWING")
    blamed = {number for _, number in growing}
    markers = ("user", "history", "remember", "number")
    assert blamed == {line("sessions.py", marker) for marker in markers}
    assert {name.split(".")[-1] for name, _ in growing} == {"__init__", "remember", "serve"}
    typed = rf":{line('sessions.py', 'number')} .* objects (of type|such as) int"
    assert re.search(typed, run.report), run.report

    process = run.dump.process
    assert process["pools"]["python"]["live_bytes"] > 1 << 20
    assert process["mapped"]["live_bytes"] < 256 << 10
    assert not process["notes"] and not process.get("unexplained_bytes")


def test_every_format_has_the_objects(lab):
    target = lab.start_ready(script(DEBIANS, "sessions.py"))
    lab.attach(target.pid, "-d", "1s", "--heap-snapshot", "heap.heapsnapshot").finish()
    (lab.folder / "dump.json").rename(lab.folder / "old.json")
    lab.attach(target.pid, "-d", "300ms").finish()
    for name in ("text", "folded", "massif", "html"):
        assert "Session.__init__" in lab.read("report", "--format", name, "old.json").output
    assert "Session.__init__" in lab.read("diff", "dump.json", "old.json").output
    assert "Session [pooled]" in (lab.folder / "heap.heapsnapshot").read_text()
    lab.read("report", "old.json", "-o", "heap.pb.gz")
    top = subprocess.check_output(["go", "tool", "pprof", "-top", lab.folder / "heap.pb.gz"])
    assert b"Session.__init__" in top


def test_top_shows_the_objects(lab, terminal):
    target = lab.start_ready(script(DEBIANS, "sessions.py"))
    terminal.start("-p", target.pid)
    terminal.expect(r"^python \S+M")
    terminal.expect(rf"↑\[py\] Session.__init__  sessions.py:{line('sessions.py', 'user')}\b")
    terminal.press("q")
    terminal.expect_restored(0)


def test_the_daemon_names_the_line(host):
    host.start_ready(script(DEBIANS, "sessions.py"))
    daemon = host.daemon("--interval", "100ms", "--window", "2s", "--min-growth", "256K")
    daemon.wait_for_log(r"grows by .* at \S+ \S*sessions.py:\d+.* of Python's objects")


@pytest.mark.parametrize("flags", [(), ("--sample=8K",)])
def test_a_full_cache_of_objects_is_not_growing(lab, flags):
    target = lab.start_ready(script(DEBIANS, "sessions.py", "bounded"))
    run = lab.attach(target.pid, "-d", "1500ms", "--fail-on", "growth=1M", *flags).finish()
    assert run.dump.process["pools"]["python"]["live_bytes"] > 1 << 20
    assert run.returncode != 23, run.report


def test_a_peak_of_objects_alone_fails_the_run(lab):
    program = "kept = None\nfor i in range(100000): kept = (kept, str(i))"
    dump = lab.trace([DEBIANS, "-IS", "-c", program], "--fail-on", "peak=8M", status=23).dump
    assert dump.process["heap"]["peak_bytes"] < 4 << 20


def test_without_the_gate_an_arena_is_said_to_mislead(lab):
    program = "kept = [str(i) for i in range(100000)]"
    for flags, words in ((["--via", "uprobes"], "no gate"), ([], "-X dev")):
        run = lab.trace([DEBIANS, "-IS", *["-X", "dev"] * (not flags), "-c", program], *flags)
        (note,) = run.dump.process["notes"]
        assert words in note and "charged to the line that opened it" in note
        assert run.dump.process["mapped"]["peak_bytes"] > 4 << 20


def test_leaks_in_an_extension_have_their_python_lines(lab):
    run = lab.trace(script(DEBIANS, "arrays.py"), "--fail-on", "leak", "--top=9", status=23)

    def at(name):
        return name, line("arrays.py", name)

    assert entries("\n" + run.report, "FAILED")[0] == at("native")
    assert run.dump.total("live_bytes", "native") == 100 * 10000
    listed = entries(lab.read("report", "dump.json", "--sort=peak", "--top=30").output, "PEAK")
    assert listed.index(at("features")) < listed.index(at("labels"))
    assert run.dump.total("live_bytes", "features") // 100 in range(32000, 32100)
    lost = [
        site
        for site in run.dump.process["sites"]
        if (site["scan"] or {}).get("lost", {}).get("bytes")
    ]
    assert not [
        site for site in lost if {"features", "labels"} & set(run.dump.functions(site["stack"]))
    ]


@pytest.mark.every_python
def test_each_line_agrees_with_tracemalloc(lab, python):
    theirs = json.loads(subprocess.check_output(script(python, "measured.py", "own")))
    dump = lab.trace(script(python, "measured.py"), "--no-scan").dump
    ours = dict.fromkeys(theirs, 0)
    for site in dump.process["sites"]:
        innermost = python_frames(dump, site)[:1]
        if (
            innermost
            and innermost[0]["file"].endswith("measured.py")
            and site["storage"] in ("malloc", "pooled")
        ):
            number = str(innermost[0]["line"])
            ours[number] = ours.get(number, 0) + site["live_bytes"]
    large = [number for number in ours if max(ours[number], theirs.get(number, 0)) > 100000]
    assert len(large) >= 10
    for number in large:
        assert ours[number] == pytest.approx(theirs[number], rel=0.05), number


@pytest.mark.every_python
@pytest.mark.parametrize("handler, flag", [("login", "--sample"), ("visit", "--sample=32K")])
def test_the_leaking_handler_of_a_web_service_is_first(lab, python, handler, flag):
    target = lab.start(script(python, "web.py"))
    port = int(read_line(target.stdout))
    over = threading.Event()

    def load():
        client = http.client.HTTPConnection("127.0.0.1", port)
        while not over.is_set():
            for path in ("/search", "/page", f"/{handler}"):
                client.request("GET", path)
                assert client.getresponse().read()

    clients = [threading.Thread(target=load) for _ in range(4)]
    for client in clients:
        client.start()
    try:
        tracer = lab.attach(target.pid, flag)
        statm = Path(f"/proc/{target.pid}/statm")
        before = int(statm.read_text().split()[1])
        time.sleep(2)
        wait_until(lambda: int(statm.read_text().split()[1]) - before > (16 << 20) // 4096)
        report = tracer.finish(signal.SIGINT).report
    finally:
        over.set()
        for client in clients:
            client.join()
    first = re.search(r"B  \S+  \S+:(\d+) .*", report)
    assert int(first[1]) == line("web.py", handler) and "web.py" in first[0], report


@pytest.mark.every_python
def test_greenlets_switch_unharmed(lab, python):
    dump = lab.trace(script(python, "switching.py"), "--no-scan").dump
    assert dump.total("allocations", line=("python/switching.py", "pause")) > 10000


def test_samples_are_fair_beside_shrinking_blocks_and_in_children(lab):
    dump = lab.trace(script(DEBIANS, "countdowns.py"), "--sample=16K", "--follow").dump
    made = dict.fromkeys((line("countdowns.py", marker) for marker in ("beside", "child")), 0)
    for site in (site for process in dump.processes for site in process["sites"]):
        for _, number in places(dump, site)[:1]:
            made[number] = made.get(number, 0) + site["allocated_bytes"]
    assert made[line("countdowns.py", "beside")] == pytest.approx(100000 * 32, rel=0.35)
    assert made[line("countdowns.py", "child")] == pytest.approx(100 * 500 * 32, rel=0.45)


def test_a_function_keeps_its_name_while_others_come_and_go(lab):
    program = """
import os
def old(): return bytearray(70001)
first, code, ring = old(), compile("bytearray(3)", "brief", "eval"), [None] * 500
for i in range(540000):
    ring[i % 500] = copy = code.replace()
    eval(copy)
second = old()
os._exit(0)
"""
    dump = lab.trace([DEBIANS, "-IS", "-c", program], "--no-scan").dump
    assert dump.total("live_blocks", "old", storage="malloc") == 2


@pytest.mark.every_python
def test_a_note_tells_of_pythons_mimalloc(lab, python):
    lab.environment["PYTHONMALLOC"] = "mimalloc"
    has_it = subprocess.run([python, "-c", ""], env=lab.environment).returncode == 0
    notes = lab.trace([python, "-c", ""], status=0 if has_it else 1).dump.process["notes"]
    assert any("mimalloc" in note for note in notes) == has_it


@pytest.mark.parametrize("flags", [(), ("--sample",)])
def test_the_next_memtrace_takes_out_the_hooks_of_a_killed_one(lab, flags):
    target = lab.start_ready(script(DEBIANS, "sessions.py"))
    lab.attach(target.pid, *flags).finish(signal.SIGKILL)
    assert leads_to_gate(target.pid)
    target.step()
    other = () if flags else ("--sample=8K",)
    run = lab.attach(target.pid, "-d", "300ms", *other).finish()
    assert run.dump.total("live_bytes", "remember", storage="pooled") > 100000
    assert not leads_to_gate(target.pid)
    target.step()


def test_tracemalloc_can_start_and_stop_under_memtrace(lab):
    program = """
import os, tracemalloc
def keep(): return [str(i) for i in range(10, 30010)]
tracemalloc.start()
first = keep()
assert tracemalloc.get_traced_memory()[0] > 1500000
tracemalloc.stop()
second = keep()
os._exit(0)
"""
    dump = lab.trace([DEBIANS, "-c", program], "--no-scan").dump
    assert dump.total("live_blocks", "keep", storage="pooled") in range(60000, 60010)
    assert not dump.process["notes"]


def test_a_python_in_a_container_has_its_lines(lab):
    outside = lab.start_ready(["unshare", "-pfm", "--mount-proc", *script(DEBIANS, "sessions.py")])
    (pid,) = outside.children()
    dump = lab.attach(pid, "-d", "300ms").finish().dump
    assert dump.total("live_bytes", line=("python/sessions.py", "user"), storage="pooled") > 10000


@pytest.mark.parametrize("how", ["linked", "loaded"])
def test_a_program_that_embeds_python(lab, how):
    dump = lab.trace(fixture(f"embedding-{how}"), "--no-scan").dump
    (site,) = [site for site in dump.sites("keep") if site["allocated_bytes"] > 99999]
    assert places(dump, site) == [("keep", 2), ("<module>", 6)]
    assert "run_python" in dump.functions(site["stack"])
    assert dump.total("allocations", "keep", storage="pooled") >= 1000


def test_a_version_that_is_not_known_has_native_stacks_and_a_note(lab):
    """The copy differs only in the number that says which version it is."""
    version = subprocess.check_output([DEBIANS, "-c", "import sys; print(sys.hexversion)"])
    symbols = subprocess.check_output(["gdb", "-batch", "-ex", "x/3gx &Py_Version", DEBIANS])
    words = [int(word, 16) for word in re.findall(rb"\t(0x\w+)", symbols)]
    assert words[0] == int(version)
    known = b"".join(word.to_bytes(8, "little") for word in words)
    content = Path(DEBIANS).read_bytes()
    assert content.count(known) == 1
    copy = lab.folder / "python3"
    copy.write_bytes(content.replace(known, known[:2] + b"\x63" + known[3:]))
    copy.chmod(0o755)
    lab.environment["PYTHONHOME"] = "/usr"
    dump = lab.trace([copy, "-S", "-c", "kept = bytes(99999)"]).dump
    (note,) = dump.process["notes"]
    assert "no Python frames" in note and "Python 3.99" in note
    assert not any("kind" in frame for frame in dump.frames)


def test_doctor_names_the_interpreter(lab):
    target = lab.start_ready(script(DEBIANS, "sessions.py"))
    doctor = subprocess.run([MEMTRACE, "doctor", "-p", str(target.pid)], capture_output=True)
    assert re.search(rb"ok +python +.*Python 3\.\d+", doctor.stdout)
