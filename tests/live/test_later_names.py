"""Stripped programs: the advice under bare offsets, and names that are added by build id."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile

import pytest
from harness import FIXTURES, MEMTRACE, ROOT, fixture, wait_until
from made_dumps import made_dump, site
from test_debug_formats import assert_all_names, build, build_packed, build_supplemented

HEADING = "\nNO NAMES  "
DEBUGINFOD = ROOT / "build/debuginfod/usr/bin/debuginfod"


def build_id(path):
    notes = subprocess.check_output(["readelf", "-n", path], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def advice_in(report):
    """The lines of the advice, which are at most three."""
    lines = [line.strip() for line in report.split(HEADING)[1].split("\n\n")[0].splitlines()]
    assert len(lines) <= 3
    return lines


def stacks_in(dump):
    """Every stack with all that its frames say, but for the path of their module."""
    process = dump.process
    stacks = [each["stack"] for each in process["sites"] + process.get("adaptations", [])]
    for finding in process["findings"]:
        stacks += [finding[key] or [] for key in ("stack", "allocated_at", "freed_at")]
    frames = [json.dumps({**frame, "module": None}) for frame in dump.frames]
    return sorted([frames[index] for index in stack] for stack in stacks)


def write_bare_dump(desk, *modules, name="bare.json"):
    """A site for each (path, build id), the largest first, whose frame has no name."""
    document = made_dump([site([f"f{i}"], 100000 - i) for i in range(len(modules))])
    frames = [frame for frame in document["frames"] if frame["function"] != "_start"]
    for frame, (path, identity) in zip(frames, modules):
        frame.update(function=None, file=None, line=None, module=str(path), build_id=identity)
    (desk.folder / name).write_text(json.dumps(document))


def strip_app(lab):
    """Leaves the unstripped one in full/, under another name."""
    (lab.folder / "full/deep").mkdir(parents=True)
    shutil.copy(lab.folder / "app", lab.folder / "full/deep/anything")
    lab.run("strip", "app")


def add_names(lab, *flags):
    """Writes the dump anew. The result looks like that of a trace."""
    messages = lab.read("report", "dump.json", *flags, "-o", "named.json").report
    os.replace(lab.folder / "named.json", lab.folder / "dump.json")
    run = lab.read("report", "dump.json")
    run.report, run.messages = run.output, messages
    return run


@pytest.mark.parametrize(
    "command, status, part",
    [(["bad_frees", "twice"], 134, "findings"), (["annotated", "tags"], 0, "adaptations")],
)
def test_later_names_are_those_of_the_unstripped_program(lab, command, status, part):
    shutil.copy(FIXTURES / command[0], lab.folder / "app")
    whole = lab.trace(["./app", *command[1:]], status=status)
    wanted = whole.dump
    assert wanted.process[part] and HEADING not in whole.report
    strip_app(lab)
    assert stacks_in(lab.trace(["./app", *command[1:]], status=status).dump) != stacks_in(wanted)
    named = add_names(lab, "--debug-dir", "full").dump
    assert stacks_in(named) == stacks_in(wanted)

    def holders(dump):
        return {(each.get("held_by") or {}).get("name") for each in dump.process["sites"]}

    assert holders(named) == holders(wanted)


def test_from_the_advice_to_every_format(lab):
    build(lab)
    strip_app(lab)
    (lab.folder / "known").write_text("leak:load_cells\n")
    need, command = advice_in(lab.trace(["./app"], "--suppressions", "known").report)
    assert need.startswith("in app; ") and f" {build_id(lab.folder / 'app')} into FOLDER" in need
    program, *arguments = shlex.split(command.split(": ")[1].replace("FOLDER", "full"))
    run = lab.read(*arguments)
    assert program == "memtrace" and "11.7 KiB  table::Rows::make_row" in run.output
    assert HEADING not in run.output
    assert re.fullmatch(
        r"memtrace: dump.json: named \d+ frames of app from .*/anything\n", run.report
    )

    for kind in ("html", "pprof", "folded", "massif"):
        lab.read(*arguments, "-f", kind, "-o", "out")
        content = (lab.folder / "out").read_bytes()
        assert b"load_table" in (gzip.decompress(content) if kind == "pprof" else content)
    lab.read(*arguments, "--function", "load_table", "--fail-on", "leak", status=23)
    rest = ["--function", "load_cells", "--suppressions", "known", "--fail-on", "leak"]
    document = json.loads(lab.read(*arguments, *rest, "-f", "json").output)
    assert [each["suppressed"] for each in document["processes"][0]["sites"]] == [True]
    assert lab.dump().document["unused_suppressions"] == ["load_cells"]
    assert not document.get("unused_suppressions")

    (lab.folder / "empty.json").write_text(json.dumps(made_dump([])))
    diff = lab.read("diff", "empty.json", "dump.json", "--debug-dir", "full", "--sort", "peak")
    assert "table::Rows::make_row" in diff.output
    assert_all_names(lab.trace(["./app"], "--debug-dir", "full"))


@pytest.mark.parametrize("style", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_an_unpacked_debug_package(lab, style):
    shared = build_supplemented(lab, style, link="/usr/lib/debug/.dwz/absent.debug")
    identity = build_id(lab.folder / "app")
    root = lab.folder / "package/usr/lib/debug"
    debug_file = root / f".build-id/{identity[:2]}/{identity[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", "app", debug_file)
    lab.run("strip", "app")
    lab.trace(["./app"])
    partial = add_names(lab, "--debug-dir", "package")
    assert "absent.debug was not found" in partial.messages
    assert "absent.debug was not found" in partial.dump.process["notes"][0]
    (root / ".dwz").mkdir()
    shared.rename(root / ".dwz/absent.debug")
    assert_all_names(add_names(lab, "--debug-dir", "package"))


def test_split_dwarf_beside_the_debug_file(lab):
    package = build_packed(lab)
    strip_app(lab)
    package.rename(lab.folder / "full/deep/app.dwp")
    assert_all_names(lab.trace(["./app"], "--debug-dir", "full"))
    lab.trace(["./app"])
    assert_all_names(add_names(lab, "--debug-dir", "full"))


def test_a_folder_reveals_a_built_in_allocator(lab):
    lab.run("cp", *fixture("leaks-static"), "app")
    strip_app(lab)
    dump = lab.trace(["./app", "leaks"], "--debug-dir", "full").dump
    assert dump.total("live_bytes", "leak_some") == 2 * 303737


def test_only_a_matching_file_with_names_counts(desk):
    identity = build_id(FIXTURES / "heap")
    write_bare_dump(desk, ("/app/app", identity))
    tree = desk.folder / f"symbols/.build-id/{identity[:2]}"
    tree.mkdir(parents=True)
    (tree / f"{identity[2:]}.debug").symlink_to(FIXTURES / "bad_frees")
    (desk.folder / "symbols/app").symlink_to(FIXTURES / "bad_frees")
    (desk.folder / "symbols/circle").symlink_to(".")
    os.mkfifo(desk.folder / "symbols/pipe")
    run = desk.read("report", "bare.json", "--debug-dir", "symbols")
    assert f"nothing added to app: no debug file with build id {identity} was" in run.report
    assert advice_in(run.output)[-1].endswith("--debug-dir symbols --debug-dir FOLDER")
    desk.run("strip", "-o", "symbols/copy", FIXTURES / "heap")
    assert (
        "only a stripped file" in desk.read("report", "bare.json", "--debug-dir", "symbols").report
    )
    for folder, cause in (("absent", "No such file"), ("bare.json", "Not a directory")):
        message = f"--debug-dir: cannot search '{folder}': {cause}"
        assert message in desk.refuse("report", "bare.json", "--debug-dir", folder)
        assert message in desk.refuse("--debug-dir", folder, "--", "true")


def test_the_search_has_a_limit(desk):
    write_bare_dump(desk, ("/app/app", "abcd"))
    # In memory, so many names are made and removed much sooner.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        os.mkfifo(f"{folder}/first")
        for number in range(100000):
            os.link(f"{folder}/first", f"{folder}/{number}")
        run = desk.read("report", "bare.json", "--debug-dir", folder)
    assert f"the search of {folder} stopped after 100,000 files and folders" in run.report


def test_a_hostile_dump(desk):
    (desk.folder / "symbols/.build-id").mkdir(parents=True)
    (desk.folder / "symbols/heap.debug").symlink_to(FIXTURES / "heap")
    name = "-it's $(a) dump.json"
    write_bare_dump(
        desk, ("/x/\x1b[2J", "abcd"), ("/x/up", "../heap"), ("/x/none", None), name=name
    )
    run = desk.read("report", "--debug-dir", "symbols", "--", name)
    assert run.report.count("the dump has no valid build id") == 2
    assert "\x1b" not in run.output + run.report
    first, second, command = advice_in(run.output)
    assert first.startswith("in \\x1b[2J; ") and second.startswith(
        "in up; it has no known build id"
    )
    assert shlex.split(command.split(": ")[1], comments=True)[2] == f"./{name}"


def test_a_debian_package_is_named_only_for_the_same_build(desk):
    path = shutil.which("sqlite3", path="/usr/bin")
    version = subprocess.check_output(["dpkg-query", "-Wf", "${Version}", "sqlite3"], text=True)
    write_bare_dump(desk, (path, build_id(path)))
    lines = advice_in(desk.read("report", "bare.json").output)
    assert lines[0] == f"in sqlite3; run: sudo apt install sqlite3-dbgsym={version}"
    assert lines[-1].endswith(": memtrace report bare.json --debug-dir /usr/lib/debug")
    write_bare_dump(desk, (path, "12" * 20))
    output = desk.read("report", "bare.json").output
    assert "12" * 20 in advice_in(output)[0] and "dbgsym" not in output


@pytest.mark.parametrize(
    "owner, is_packaged, wanted",
    [
        ("libc6", True, "apt install libc6-dbg=1:2~3"),
        ("libpython3.11-stdlib", True, "apt install python3.11-dbg=1:2~3"),
        ("vendor", False, "in app (from tool 4.fc40); put"),
        ("$(reboot)", True, "in app (from tool 4.fc40); put"),
    ],
)
def test_what_is_known_of_a_package(desk, owner, is_packaged, wanted):
    text = b'{"type":"rpm","name":"tool","version":"4.fc40"}\0'
    header = b"".join(n.to_bytes(4, "little") for n in (4, len(text), 0xCAFE1A7E))
    (desk.folder / "note").write_bytes(header + b"FDO\0" + text)
    identity = build_id(FIXTURES / "heap")
    link = f"{identity[2:] if is_packaged else 'app'}.debug"
    (desk.folder / link).touch()
    additions = [f"--add-gnu-debuglink={link}", "--add-section=.note.package=note"]
    desk.run("objcopy", "--strip-all", *additions, FIXTURES / "heap", "app")
    (desk.folder / "info").mkdir()
    (desk.folder / f"info/{owner}:amd64.list").write_text(f"{desk.folder}/app\n")
    (desk.folder / "status").write_text(
        f"Package: {owner}\nArchitecture: i386\nVersion: 9\n\n"
        f"Package: {owner}\nArchitecture: amd64\nVersion: 1:2~3\n"
    )
    desk.environment["DPKG_ADMINDIR"] = str(desk.folder)
    write_bare_dump(desk, (desk.folder / "app", identity))
    assert wanted in advice_in(desk.read("report", "bare.json").output)[0]


def test_advice_is_only_for_offsets_that_are_printed(desk):
    sample = ROOT / "tests/samples/dump-v1-scanned.json"
    assert any(not frame["function"] for frame in json.loads(sample.read_text())["frames"])
    assert HEADING not in desk.read("report", sample).output
    write_bare_dump(desk, ("/app/large", "aaaa"), ("/app/small", "bbbb"))
    assert "small" not in "".join(advice_in(desk.read("report", "bare.json", "--top", 1).output))
    tree = desk.read("report", "bare.json", "--group", "callers").output
    assert advice_in(tree)[1].startswith("in small; ")


def test_advice_on_the_runtime_alone_gives_way_to_a_full_screen(desk):
    def report(module, count):
        write_bare_dump(desk, *[(module, "aaaa")] * count)
        return desk.read("report", "bare.json", "--top", count).output

    assert HEADING in report("/lib/libstdc++.so.6", 1)
    full = report("/lib/libstdc++.so.6", 7)
    assert HEADING not in full and 19 < len(full.splitlines()) <= 22
    assert HEADING in report("/app/app", 7)


def test_the_samples_keep_what_they_have(desk):
    samples = sorted((ROOT / "tests/samples").glob("*.json"))
    for sample in samples:
        plain = desk.read("report", sample, "-f", "massif").output
        run = desk.read("report", sample, "-f", "massif", "--debug-dir", ".")
        assert re.findall(r"mem_heap_B=\d+", run.output) == re.findall(r"mem_heap_B=\d+", plain)
        assert set(re.findall(r"\(\w+\.c+:\d+\)", plain)) <= set(
            re.findall(r"\(\w+\.c+:\d+\)", run.output)
        )
        assert f"memtrace: {sample}: " in run.report
    assert samples


def test_a_real_debuginfod(lab):
    """The server listens on every address, so it gets a network that has only loopback."""
    shutil.copy(FIXTURES / "heap", lab.folder / "app")
    strip_app(lab)
    lab.trace(["./app", "spike"])
    lab.environment.update(DEBUGINFOD_CACHE_PATH=str(lab.folder / "cache"), no_proxy="127.0.0.1")
    script = 'ip link set lo up && exec "$0" -v -d :memory: -p 8002 -F full > log 2>&1'
    server = lab.start(["unshare", "--net", "sh", "-c", script, DEBUGINFOD])
    log = lab.folder / "log"
    wait_until(lambda: log.exists() and "started http server" in log.read_text())

    def ask(port):
        shutil.rmtree(lab.folder / "cache", ignore_errors=True)
        lab.environment["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{port}"
        inside = ["nsenter", "--target", server.pid, "--net", MEMTRACE]
        return (
            lab.start([*inside, "report", "dump.json", "--debuginfod", "-o", "named.json"])
            .finish()
            .report
        )

    assert "--debuginfod could not ask a server: Connection refused" in ask(8003)
    wait_until(lambda: "frames of app from" in ask(8002))
    assert lab.dump("named.json").total("live_bytes", line=("heap.c", "late")) == 2000000
