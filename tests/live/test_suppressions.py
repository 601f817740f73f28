"""valgrind's suppression files, and those that memtrace writes."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, fixture

pytestmark = pytest.mark.sources("nobody")
GATE = ["--fail-on", "leak,finding"]


def entry(kind, *lines):
    return "\n".join(["{", "a name", kind, *lines, "}", ""])


def status_with(lab, text, *flags):
    (lab.folder / "known").write_text(text)
    command = ["report", "dump.json", "--suppressions", "known", *(flags or GATE)]
    return lab.memtrace(*command).finish().returncode


def test_entries_match_as_under_valgrind(lab):
    lab.trace(fixture("requests", "ignored_by_header"))
    leak = "Memcheck:Leak"
    for lines, status in [
        (["fun:malloc", "fun:ignored_by_header", "fun:main"], 0),
        (["fun:*alloc", "...", "fun:ma?n"], 0),
        (["...", "obj:*/requests"], 0),
        (["fun:malloc", "src:requests.c"], 0),
        (["match-leak-kinds: definite,possible", "...", "fun:main"], 0),
        (["match-leak-kinds: reachable", "...", "fun:main"], 23),
        (["fun:calloc", "fun:ignored_by_header"], 23),
        (["fun:ignored_by_header"], 23),
        (["fun:malloc", "fun:main"], 23),
        (["fun:malloc", "src:requests.c:1"], 23),
    ]:
        assert status_with(lab, entry(leak, *lines)) == status, lines
    assert status_with(lab, entry("Memcheck:Addr8", "...", "fun:main")) == 23


def test_findings_can_be_suppressed(lab):
    lab.trace(fixture("mismatches", "wrong_family"))
    for text, status in [
        (entry("Memcheck:Free", "fun:free", "fun:_ZL12wrong_familyv"), 0),
        (entry("memtrace:mismatched_free", "...", "fun:wrong_family"), 0),
        (entry("memtrace:double_free", "...", "fun:wrong_family"), 23),
        ("finding:wrong_family", 0),
        ("leak:wrong_family", 23),
    ]:
        assert status_with(lab, text) == status, text


@pytest.mark.parametrize("command", [("operators", "leaks"), ("mismatches", "wrong")])
def test_what_valgrind_generates_suppresses_the_same_here(lab, command):
    options = ["-q", "--leak-check=full", "--gen-suppressions=all"]
    log = subprocess.run(["valgrind", *options, *fixture(*command)], capture_output=True, text=True)
    lab.trace(fixture(*command), *GATE, status=23)
    entries = "\n".join(re.findall(r"^\{$.*?^\}$", log.stderr, re.M | re.S))
    # This valgrind may not know a delete of the wrong size.
    sized = entry("Memcheck:Free", "fun:_ZdlPvm", "fun:_ZL5wrongv")
    assert status_with(lab, f"{entries}\n{sized}") == 0


def test_the_files_of_valgrind_and_glib_are_read(desk):
    files = [
        *Path("/usr").glob("lib*/valgrind/*.supp"),
        *Path("/usr").glob("share/*/valgrind/*.supp"),
    ]
    assert len(files) >= 2
    flags = [part for path in files for part in ("--suppressions", path)]
    sample = ROOT / "tests/samples/dump-v1-scanned.json"
    desk.read("report", sample, "--fail-on", "leak", *flags, status=23)


def test_a_written_file_passes_after_a_rebuild_and_hides_nothing_new(lab):
    lab.trace(fixture("mismatches", "wrong"))
    lab.read("report", "dump.json", "-o", "findings.supp")
    lab.trace(fixture("reach", "lists"))
    lab.read("report", "dump.json", "-o", "leaks.supp")
    flags = [*GATE, "--suppressions", "findings.supp", "--suppressions", "leaks.supp"]
    for build in ("mismatches-O0", "mismatches-clang"):
        assert lab.trace(fixture(build, "wrong"), *flags).dump.process["suppressed_findings"] == 6
    lab.trace(fixture("reach-static", "lists"), *flags)
    lab.trace(fixture("mismatches", "wrong_family"), *flags, status=23)
    lab.trace(fixture("requests", "disabled"), *flags, status=23)


def test_a_written_file_covers_programs_without_names(lab):
    lab.trace(["expr", "1", "+", "1"], *GATE, status=23)
    written = lab.read("report", "dump.json", "--format", "suppressions").output
    assert "obj:*/expr" in written and status_with(lab, written) == 0


def test_a_written_entry_does_not_hide_the_code_that_its_library_calls_back(lab):
    source = """#include <search.h>
        #include <stdlib.h>
        #include <string.h>
        int compare(const void *a, const void *b) { return getenv("LEAK") && !strdup("x"); }
        int main(void) { void *root = 0; tsearch("a", &root, compare); tsearch("b", &root, compare);
            root = 0; return 0; }"""
    (lab.folder / "app.c").write_text(source)
    lab.run("cc", "-g", "-o", "app", "app.c")
    lab.trace(["./app"], *GATE, status=23)
    lab.read("report", "dump.json", "-o", "known.supp")
    lab.trace(["./app"], *GATE, "--suppressions", "known.supp")
    lab.environment["LEAK"] = "1"
    run = lab.trace(["./app"], "-q", *GATE, "--suppressions", "known.supp", status=23)
    assert "2 B lost" in run.report and "compare" in run.report
