"""A block that is given back in another way than it was made."""

import signal

import pytest
from harness import fixture, line_of
from test_allocators import PRELOADS, trace_with

BUILDS = ["mismatches", "mismatches-O0", "mismatches-clang", "mismatches-clang-O0"]
WRONG = {
    "array": ("new[]", "delete", None),
    "single": ("new", "free", None),
    "cell": ("malloc", "delete", None),
    "wide": ("new", "delete", 4),
    "total": ("new", "delete[]", None),
    "buffer": ("new[]", "realloc", None),
}


def own_line(dump, stack):
    frames = [dump.frames[index] for index in stack]
    return next(each["line"] for each in frames if (each["file"] or "").endswith("mismatches.cc"))


def mismatches_of(dump):
    assert {each["kind"] for each in dump.findings} == {"mismatched_free"}
    return {
        (own_line(dump, each["allocated_at"]), own_line(dump, each["stack"])): (
            each["allocated_by"],
            each["freed_by"],
            each.get("freed_size"),
        )
        for each in dump.findings
    }


def lines_of(name):
    return line_of("mismatches.cc", f"{name} made"), line_of("mismatches.cc", f"{name} ended")


@pytest.mark.distro
@pytest.mark.sources
@pytest.mark.parametrize("build", BUILDS)
def test_each_wrong_pair_is_found_with_both_lines(lab, build):
    run = lab.trace(fixture(build, "wrong"), "--fail-on", "finding", status=23)
    assert mismatches_of(run.dump) == {lines_of(name): pair for name, pair in WRONG.items()}
    assert "a block of 64 B from new[] is given to delete (" in run.report
    assert "a block of 204 B from new is given to delete as one of 4 B" in run.report
    assert run.dump.total("live_blocks", "wrong()") == 0


@pytest.mark.sources("nobody")
@pytest.mark.parametrize("allocator", ["tcmalloc", "mimalloc"])
def test_wrong_pairs_are_found_under_an_allocator_with_its_own_operators(lab, allocator):
    _, dump, _ = trace_with(lab, PRELOADS[allocator], fixture("mismatches", "wrong_family"))
    assert list(mismatches_of(dump).values()) == [("new", "free", None)]


@pytest.mark.distro
@pytest.mark.sources("nobody")
@pytest.mark.parametrize("allocator", PRELOADS)
def test_right_pairs_give_no_finding(lab, allocator):
    script = " && ".join(" ".join(fixture(build, "right")) for build in BUILDS)
    flags = ["--only", "mismatches*", "--fail-on", "finding,leak"]
    _, dump, _ = trace_with(lab, PRELOADS[allocator], ["sh", "-c", script], *flags)
    assert [allocator in each["allocators"] for each in dump.processes] == [True] * len(BUILDS)


@pytest.mark.sources("uprobes")
def test_right_pairs_give_no_finding_by_uprobes(lab):
    assert not lab.trace(fixture("mismatches", "right"), "--fail-on", "leak").dump.findings


@pytest.mark.sources("nobody")
@pytest.mark.parametrize("build", ["replaced", "replaced-O0", "replaced-clang", "replaced-hidden"])
def test_replaced_and_inlined_operators_give_no_finding(lab, build):
    run = lab.trace(fixture(build, "halves"), "--fail-on", "finding,leak")
    assert run.dump.total("frees", "halves()") >= 5


@pytest.mark.sources("nobody")
def test_a_stock_program_gives_no_finding(lab):
    run = lab.trace(["cmake", "-E", "capabilities"], "--fail-on", "finding")
    assert any(site.get("allocated_by") == "new" for site in run.dump.process["sites"])


def test_a_block_that_is_given_to_another_allocator(lab):
    command = fixture("mismatches", "other_allocator")
    run = lab.trace(command, "--fail-on", "finding", status=128 + signal.SIGABRT)
    assert mismatches_of(run.dump) == {lines_of("foreign"): ("mimalloc", "glibc", None)}
