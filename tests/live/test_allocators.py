"""The same program gives the same figures under every allocator."""

import ctypes.util

import pytest
from harness import fixture

pytestmark = [pytest.mark.distro, pytest.mark.sources]

PRELOADS = {
    "glibc": "",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc": ctypes.util.find_library("mimalloc"),
}
C_BUILDS = {
    "leaks-static": "glibc",
    "leaks-musl": "musl",
    "leaks-musl-static": "musl",
    "leaks-jemalloc": "jemalloc",
    "leaks-jemalloc-je": "jemalloc",
    "leaks-jemalloc-rjem": "jemalloc",
    "leaks-tcmalloc": "tcmalloc",
}
CXX_BUILDS = {f"operators-{name}": name for name in ("jemalloc", "tcmalloc", "mimalloc")}


def variants(program, builds):
    preloaded = [(program, name, library) for name, library in PRELOADS.items()]
    return pytest.mark.parametrize(
        "build, allocator, preload",
        preloaded + [(build, name, "") for build, name in builds.items()],
    )


def trace_with(lab, preload, command, *flags):
    """The library is preloaded into the command alone, not into memtrace."""
    run = lab.trace(["env", f"LD_PRELOAD={preload}", *command], *flags)
    return run, run.dump, run.dump.processes[-1]


def other_notes(process):
    """mimalloc 3 makes far more resident than a few blocks need, which a look may chance to see."""
    is_lavish = "mimalloc" in process["allocators"]
    about_growth = ("resident memory grew", "run memtrace as root to see who touches")
    return [note for note in process["notes"] if not (is_lavish and note.startswith(about_growth))]


def assert_clean(process, allocator):
    assert allocator in process["allocators"]
    assert (process["findings"], other_notes(process)) == ([], [])
    assert process["dropped_events"] == process["untracked_frees"] == 0


@variants("leaks", C_BUILDS)
def test_c_leaks(lab, build, allocator, preload):
    _, dump, process = trace_with(lab, preload, fixture(build, "leaks"))
    assert_clean(process, allocator)
    assert dump.total("live_bytes", "leak_some") == 2 * 303737
    assert dump.total("allocations", "leak_some") == 2 * 8
    assert dump.total("live_bytes", "work", storage="mapped") == 2 * 12345
    assert dump.total("live_bytes", "leak_nothing") <= (80 if allocator == "musl" else 0)
    assert all(site["stack_complete"] for site in dump.sites("work"))
    assert len(dump.sites("main", storage="mapped")) == 2  # with the thread's stack
    assert process["mapped"]["live_bytes"] <= 2 * 12345 + (8 << 20) + 65536


@variants("operators", CXX_BUILDS)
def test_cxx_leaks(lab, build, allocator, preload):
    run, dump, process = trace_with(lab, preload, fixture(build, "leaks"))
    assert_clean(process, allocator)
    assert dump.total("live_bytes", "work(void*)") == 2 * (10 * 356 + 24 + 320 + 1000)
    # From version 3 on, mimalloc takes a block or two for itself in the first operator new.
    own = dump.total("allocations", "work(void*)") - 2 * (8 + 2 * 1200 + 13)
    assert own == 0 or (allocator == "mimalloc" and 0 < own <= 4)
    assert not any(
        site["scan"]["reachable"]["blocks"] for site in dump.sites("void leak_each_form<Aligned>()")
    )
    assert all(site["stack_complete"] for site in dump.sites("work(void*)"))
    assert process["mapped"]["allocations"] == 1
    assert "leak_each_form" in run.report


@variants("operators", CXX_BUILDS)
def test_bad_alloc_is_still_caught(lab, build, allocator, preload):
    command = ["env", f"LD_PRELOAD={preload}", *fixture(build, "fails")]
    untraced = lab.start(command).finish()
    run = lab.launch(command).finish()
    # Debian builds mimalloc as C, and it then aborts where the others throw.
    assert run.output == untraced.output == ("" if untraced.returncode else "caught\n" * 3)
    assert untraced.returncode == 0 or allocator == "mimalloc"
    assert run.dump.findings == []
    assert run.dump.total("live_bytes", "fails()") == (5555 if untraced.returncode else 3 * 777)


@pytest.mark.parametrize("allocator", ["jemalloc", "mimalloc"])
def test_a_delete_that_jumps_to_free_is_one_free_and_two_are_two(lab, allocator):
    _, dump, _ = trace_with(lab, PRELOADS[allocator], fixture("operators", "deletes_twice"))
    assert [(each["kind"], each["count"]) for each in dump.findings] == [("double_free", 1)]


@pytest.mark.parametrize("allocator, live", [("jemalloc", 50117), ("mimalloc", 110320)])
def test_an_allocators_own_interface(lab, allocator, live):
    _, dump, process = trace_with(lab, PRELOADS[allocator], fixture("extensions", allocator))
    assert_clean(process, allocator)
    assert sum(site["scan"]["lost"]["bytes"] for site in dump.sites(allocator)) == live


def test_an_unknown_allocator_is_seen_taking_its_memory(lab):
    run = lab.trace(fixture("extensions", "bump"))
    assert run.dump.total("resident_bytes", "bump_malloc", storage="mapped") == 64 << 20
    assert run.dump.process["notes"] == [] and "LOST MAPPINGS" not in run.report


@pytest.mark.parametrize("names", ["bump_", "malloc=bump_malloc,free=bump_free"])
@pytest.mark.sources("uprobes")
def test_a_named_allocator(lab, links, names):
    run = lab.trace(fixture("extensions", "bump"), "--allocator", names)
    assert_clean(run.dump.process, "custom")
    assert run.dump.total("live_bytes", "bump") == 48 << 20


@pytest.mark.kernel
def test_a_named_allocator_on_top_of_malloc_counts_once(lab):
    names = "malloc=zone_get:2,free=zone_put:2"
    dump = lab.trace(fixture("extensions", "zone"), "--allocator", names).dump
    assert_clean(dump.process, "custom")
    assert (dump.process["heap"]["allocations"], dump.process["heap"]["live_bytes"]) == (2, 3000)


def test_a_named_function_may_end_by_jumping_into_another_file(lab):
    sources = {
        "arena.c": "static char room[4096], *next = room;\n"
        "void *cut(long size) { next += size; return next - size; }",
        "main.c": "void *cut(long size);\n"
        "__attribute__((noipa)) void *take(long size) { return cut(size); }\n"
        "int main(void) { return !take(100) || !take(200); }",
    }
    for name, text in sources.items():
        (lab.folder / name).write_text(text)
    lab.run("cc", "-O2", "-shared", "-fPIC", "-o", "libarena.so", "arena.c")
    lab.run("cc", "-O2", "-o", "main", "main.c", "./libarena.so")
    dump = lab.trace(["./main"], "--allocator", "malloc=take").dump
    assert (dump.total("live_bytes", "main"), dump.process["notes"]) == (300, [])


def test_a_named_function_that_does_not_exist_is_reported(lab):
    report = lab.trace(fixture("heap", "spike"), "--allocator", "malloc=absent").report
    assert "no traced file defines absent" in report


@pytest.mark.parametrize(
    "scenario, caller",
    [("through_strdup", "through_strdup"), ("callback", "leaf"), ("in_handler", "leaf")],
)
def test_stacks_through_musl(lab, scenario, caller):
    dump = lab.trace(fixture("stacks-musl", scenario)).dump
    for site in dump.sites(caller):
        assert site["stack_complete"] and {scenario, "main"} <= set(dump.functions(site["stack"]))
    assert dump.total("allocations", caller) >= 3
    assert dump.sites("first_constructor")[0]["stack_complete"]
