"""memtrace diff, across runs and rebuilds."""

import json
import re

import pytest
from harness import fixture
from made_dumps import MIB, inspected_dump, made_dump, resident_dump, save, site

PROGRAM = """#include <stdlib.h>
void *volatile kept;
%s
__attribute__((noinline)) void serve(int requests) {
    %s
    for (int i = 0; i < 100; i++) kept = malloc(5000);
    for (int i = 0; i < requests; i++) kept = malloc(64);
}
int main(int argc, char **argv) { serve(atoi(argv[1])); %s return !kept; }
"""
OLD = PROGRAM % ("", "", "")
NEW = PROGRAM % (
    "\n\n__attribute__((noinline)) void audit(void) { kept = malloc(7); }",
    "kept = malloc(900);",
    "audit();",
)


def changes(lab, *arguments):
    document = json.loads(lab.read("diff", *arguments, "--format", "json").output)
    assert (
        document["grew"] - document["shrank"] == document["new"]["total"] - document["old"]["total"]
    )
    return document["changes"]


def test_two_runs_of_one_program_do_not_differ(lab):
    for name in ("old.json", "new.json"):
        lab.trace(fixture("folding", "many_paths"), "-o", name)
    assert changes(lab, "old.json", "new.json", "--sort", "allocated") == []
    lab.read("diff", "old.json", "new.json", "--fail-on", "growth=0")


@pytest.mark.parametrize("flags", [["-g"], [], ["-s"]], ids=["lines", "symbols", "stripped"])
def test_places_match_across_a_rebuild(lab, flags):
    for name, source, requests in (("old", OLD, 10), ("new", NEW, 1010)):
        (lab.folder / "app.c").write_text(source)
        lab.run("gcc", "-O1", *flags, "-o", f"app-{name}", "app.c")
        lab.trace([f"./app-{name}", requests], "-o", f"{name}.json")

    found = changes(lab, "old.json", "new.json")
    assert [(each["change"], bool(each["old"])) for each in found] == [
        (64000, True),
        (900, False),
        (7, False),
    ]
    if flags == ["-g"]:
        text = lab.read("diff", "old.json", "new.json").output
        assert re.search(
            r"\+62.5 KiB  serve  app.c:9  \(640 B -> 63.1 KiB, \+1,000 blocks, was line 7\)", text
        )
        assert "| for (int i = 0; i < requests; i++)" in text and "1 place unchanged" in text
        assert [
            each["change"] for each in changes(lab, "old.json", "new.json", "--group", "function")
        ] == [64900, 7]

    lines = lab.read("diff", "old.json", "new.json", "--format", "folded").output.splitlines()
    weights = [tuple(map(int, line.split()[-2:])) for line in lines]
    assert [sum(column) for column in zip(*weights)] == [500640, 565547]
    assert max(weights)[0] == 500640 and max(weights)[1] > 500640


@pytest.fixture
def pair(desk):
    def make(before, after, **facts):
        return save(desk, "old.json", made_dump(before)), save(
            desk, "new.json", made_dump(after, **facts)
        )

    return make


def test_in_one_build_two_lines_are_never_paired(desk, pair):
    files = pair([site(["f:10"], 100)], [site(["f:20"], 100)])
    assert [each["change"] for each in changes(desk, *files)] == [100, -100]
    text = desk.read("diff", *files).output
    assert re.search(r"GREW.*\n.*app.c:20  \(new.*SHRANK.*\n.*app.c:10  \(gone", text, re.S)


@pytest.mark.parametrize(
    "limit, facts, status",
    [
        ("1K", {}, 0),
        ("1023", {}, 23),
        ("1G", {"dropped_events": 1}, 24),
        ("1G", {"allocators": []}, 24),
    ],
)
def test_the_gate_counts_what_grew_and_not_what_shrank(desk, pair, limit, facts, status):
    files = pair(
        [site(["a"], 9000), site(["b"], 100)], [site(["a"], 10), site(["b"], 1124)], **facts
    )
    desk.read("diff", *files, "--fail-on", f"growth={limit}", status=status)


def test_lost_bytes_need_a_scan_on_both_sides(desk, pair):
    assert "old.json has no scan" in desk.refuse("diff", *pair([], []), "--sort", "lost")


def test_shared_mappings_are_exact_in_a_sampled_dump(desk):
    sampled = dict(mode="sampled", sample_interval=512 << 10)
    save(desk, "old.json", dict(made_dump([]), **sampled))
    save(desk, "new.json", dict(resident_dump(), **sampled))
    run = desk.read("diff", "old.json", "new.json", "--storage", "shared", "--format", "json")
    (change,) = json.loads(run.output)["changes"]
    assert (change["function"], change["change"], change["error"]) == ("map_frame", 20 * MIB, 0)


def test_an_inspection_is_not_compared(desk):
    save(desk, "old.json", inspected_dump())
    save(desk, "new.json", resident_dump())
    assert "old.json is from `memtrace inspect`" in desk.refuse("diff", "old.json", "new.json")


def test_a_row_shows_the_stacks_that_changed(desk, pair):
    def sites(**sizes):
        return [site(["make:3", caller], size) for caller, size in sizes.items()]

    before = sites(load=9000, visit=100, trim=50)
    files = pair(before, sites(load=9000, visit=600, a=3, b=2, c=1), build_id="bb")
    text = desk.read("diff", *files).output
    assert re.findall(r"^ +(\S+ B (?:from|in) \w+)", text, re.M) == [
        "+500 B from visit",
        "+3 B from a",
        "+2 B from b",
        "-49 B in 2",
    ]
    (change,) = changes(desk, *files)
    stacks = change["changed_stacks"]
    assert [stacks[0], stacks[-1]] == [
        dict(change=500, old_site=2, new_site=2),
        dict(change=-50, old_site=3, new_site=None),
    ]
    assert sum(each["change"] for each in stacks) == change["change"]
    assert "-500 B from visit" in desk.read("diff", *reversed(files)).output


def test_mapped_memory_is_covered_or_said_to_be_left_out(desk, pair):
    files = pair(*([site(["grow"], MIB, count, storage="mapped")] for count in (1, 100)))
    text = desk.read("diff", *files).output
    assert "+99.0 MiB in live bytes of mapped memory: 1.0 MiB -> 100.0 MiB" in text
    assert re.search(r"GREW  \+99.0 MiB of mapped memory in 1 place\n +\+99.0 MiB  grow", text)

    document = json.loads(desk.read("diff", *files, "--format", "json").output)
    (mapped,) = document["beside"]
    assert (document["grew"], mapped["storage"], mapped["grew"]) == (0, "mapped", 99 * MIB)
    for flags in (["--format", "folded"], ["--fail-on", "growth=1M"]):
        assert "--storage mapped" in desk.read("diff", *files, *flags).report
    desk.read("diff", *files, "--fail-on", "growth=1M", "--storage", "mapped", status=23)
