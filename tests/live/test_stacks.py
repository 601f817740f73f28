"""Whole stacks without frame pointers, and their names."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import FIXTURES, ROOT, fixture, line_of

pytestmark = pytest.mark.sources

BUILDS = ["stacks", "stacks-O0", "stacks-clang"]


def own_functions(dump, site):
    frames = [dump.frames[index] for index in site["stack"]]
    return [frame["function"] for frame in frames if (frame["file"] or "").endswith("stacks.c")]


@pytest.mark.parametrize("build", [pytest.param(BUILDS[0], marks=pytest.mark.port), *BUILDS[1:]])
@pytest.mark.parametrize(
    "scenario, expected",
    [
        (["through_strdup"], ["through_strdup"]),
        (["callback"], ["leaf", "compare", "callback"]),
        (["in_handler"], ["leaf", "handler", "in_handler"]),
        (["on_alternate_stack"], ["leaf", "handler", "on_alternate_stack"]),
        (["realigned"], ["leaf", "realigned_frame", "variable_frame", "realigned"]),
        (["large", 1], ["leaf", "large_frame", "large"]),
        (["large", 3 << 20], ["leaf", "large_frame", "large"]),
        (["deep", 700], ["leaf"] + ["recurse"] * 700 + ["deep"]),
    ],
    ids=lambda value: "-".join(map(str, value[:2])),
)
def test_stack_is_whole_when_new_and_when_learnt(lab, build, scenario, expected):
    dump = lab.trace(fixture(build, *scenario)).dump
    (site,) = dump.sites(expected[0])
    assert (site["allocations"], site["stack_complete"]) == (3, True)
    assert own_functions(dump, site) == expected + ["main"]
    assert dump.functions(site["stack"])[-1] == "_start"


@pytest.mark.port
def test_stack_from_debug_frame(lab):
    dump = lab.trace(fixture("stacks-debug-frame", "callback")).dump
    (site,) = dump.sites("leaf")
    assert own_functions(dump, site) == ["leaf", "compare", "callback", "main"]


@pytest.mark.kernel
@pytest.mark.port
def test_signals_at_any_instruction(lab):
    dump = lab.trace(fixture("stacks", "interrupted")).dump
    sites = dump.sites("handler")
    assert sum(site["allocations"] for site in sites) == 100
    for site in sites:
        assert site["stack_complete"] and "interrupted" in dump.functions(site["stack"])


@pytest.mark.port
def test_thread_and_constructor_stacks_are_whole(lab):
    dump = lab.trace(fixture("stacks", "in_thread")).dump
    assert dump.total("live_bytes", "thread_body") == 3000
    assert dump.total("live_bytes", "first_constructor") == 11
    assert all(site["stack_complete"] for site in dump.process["sites"])


@pytest.mark.parametrize("scenario, depth", [(["deep", 2000], 768), (["without_rules"], 2)])
@pytest.mark.port
def test_a_cut_stack_is_marked(lab, scenario, depth):
    run = lab.trace(fixture("stacks", *scenario))
    (site,) = run.dump.sites("leaf")
    assert (site["allocations"], site["stack_complete"], len(site["stack"])) == (3, False, depth)
    assert "3 stacks cut" in run.report and "[stack cut]" in run.report


@pytest.mark.parametrize("build", BUILDS + ["stacks-split"])
def test_inlined_frames_have_the_line_of_each_call(lab, build):
    dump = lab.trace(fixture(build, "inlined")).dump
    (site,) = dump.sites("leaf")
    frames = [dump.frames[index] for index in site["stack"][:4]]
    assert [(frame["function"], frame["line"], frame["inlined"]) for frame in frames] == [
        ("leaf", line_of("stacks.c", "leaf"), False),
        ("inner_inline", line_of("stacks.c", "inner"), True),
        ("outer_inline", line_of("stacks.c", "outer"), True),
        ("inlined", line_of("stacks.c", "inlined"), False),
    ]


def test_a_stripped_frame_shows_module_and_offset(lab):
    lab.run("strip", "-o", "bare", FIXTURES / "heap")
    run = lab.trace(["./bare", "dies", "exit"], status=7)
    frame = run.dump.frames[run.dump.process["sites"][0]["stack"][0]]
    assert (frame["function"], frame["file"], frame["line"]) == (None, None, None)
    assert frame["module"] == str(lab.folder / "bare")
    assert f"bare+{frame['offset']}" in run.report
    lookup = ["addr2line", "-fe", FIXTURES / "heap", frame["offset"]]
    assert subprocess.check_output(lookup, text=True).split()[0] == "dies"


@pytest.mark.parametrize("place", [".", ".debug"])
def test_names_from_a_separate_debug_file(lab, place):
    (lab.folder / place).mkdir(exist_ok=True)
    debug_file = f"{place}/names.dbg"
    lab.run(
        "objcopy", "--only-keep-debug", "--compress-debug-sections", FIXTURES / "heap", debug_file
    )
    lab.run(
        "objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", FIXTURES / "heap", "bare"
    )
    assert (
        lab.trace(["./bare", "spike"]).dump.total("live_bytes", line=("heap.c", "late")) == 2000000
    )

    shutil.copy(FIXTURES / "stacks", lab.folder / debug_file)
    dump = lab.trace(["./bare", "spike"]).dump
    assert {frame["file"] for frame in dump.frames if frame["module"].endswith("bare")} == {None}


def test_libc_lines_come_by_build_id(lab):
    dump = lab.trace(fixture("stacks", "through_strdup")).dump
    frame = dump.frames[dump.sites("through_strdup")[0]["stack"][0]]
    assert frame["function"] == "strdup" and frame["file"].endswith("strdup.c")
    assert len(frame["build_id"]) == 40


def test_names_outlive_the_file(lab):
    shutil.copy(FIXTURES / "heap", lab.folder / "gone")
    target = lab.start_ready(["./gone", "server"])
    (lab.folder / "gone").unlink()
    tracer = lab.attach(target.pid)
    target.step()
    assert tracer.finish(signal.SIGINT).dump.total("live_bytes", "server") == 1000


@pytest.mark.parametrize("build", ["folding", "folding-clang"])
def test_cxx_names_through_operator_new(lab, build):
    dump = lab.trace(fixture(build, "containers")).dump
    (site,) = dump.sites(line=("folding.cc", "new"))
    assert dump.functions(site["stack"])[:2] == ["operator new(unsigned long)", "containers()"]
    add = "shop::Cart<std::pair<long, long> >::add(std::pair<long, long> const&)"
    assert dump.total("live_bytes", add) == 4096 * 16
    assert all(site["stack_complete"] for site in dump.process["sites"])


@pytest.mark.parametrize(
    "build, name",
    [("names-legacy", "names::Accounts::open"), ("names-v0", "<names::Accounts>::open")],
)
def test_both_rust_manglings(lab, build, name):
    run = lab.trace(fixture(build))
    # The newest compilers have only the second scheme.
    if b"_ZN5names" not in Path(*fixture(build)).read_bytes():
        name = "<names::Accounts>::open"
    assert 500000 <= run.dump.total("live_bytes", name) < 510000
    assert "names::Accounts::open" in run.report.split("LIVE AT EXIT")[1].splitlines()[2]


@pytest.mark.parametrize("mangling", ["", "-Csymbol-mangling-version=v0"], ids=["default", "v0"])
@pytest.mark.parametrize(
    "flags",
    [
        "-O",
        "-O -g --cfg helper",
        "-O -Cdebuginfo=1 --cfg provided",
        "-g",
        "--cfg provided --cfg helper",
    ],
)
def test_rusts_global_allocator_is_not_blamed(lab, mangling, flags):
    source = ROOT / "tests/fixtures/global_allocator.rs"
    lab.run("rustc", *mangling.split(), *flags.split(), "-o", "app", source)
    run = lab.trace(["./app"])
    entries = re.findall(r"iB  (\S+) .*, 100 blocks", run.report)
    expected = [f"global_allocator::forget_{name}" for name in ("one", "zeroed", "grown")]
    assert entries[:3] == expected, run.report
