"""Files that are no dump, and dumps as other tools have saved them."""

import gzip
import json
import subprocess

import pytest
from made_dumps import SAMPLE

TEXT = SAMPLE.read_bytes()


def through_jq(*arguments):
    return subprocess.check_output(["jq", *arguments, SAMPLE])


@pytest.mark.parametrize(
    "content",
    [
        lambda: through_jq("."),
        lambda: through_jq("-S", "--tab", "."),
        lambda: through_jq(
            "-c", "-a", '.later = {"sites": [{"stack": "?"}]} | .processes[].x = [[]]'
        ),
        lambda: b"\xef\xbb\xbf" + through_jq(".").replace(b"\n", b"\r\n"),
        lambda: TEXT.replace(b'"frees":0,', b'"frees":0.0,').replace(b":300000,", b":3e+5,"),
        lambda: gzip.compress(TEXT),
    ],
    ids=["jq", "sorted", "unknown-keys", "bom-crlf", "floats", "gzip"],
)
def test_a_resaved_dump_reads_the_same(desk, content):
    (desk.folder / "dump").write_bytes(content())
    assert desk.read("report", "dump", "--format", "json").output.encode() == TEXT
    assert (
        desk.memtrace("report", "-", "-f", "json").finish(stdin=content()).output.encode() == TEXT
    )


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "not a memtrace dump: it is empty"),
        (TEXT[:5000], "it is cut short"),
        (TEXT[:-3], "it is cut short"),
        (gzip.compress(TEXT)[:-4], "it is cut short"),
        (gzip.compress(TEXT)[:-8] + bytes(8), "compression is corrupt"),
        (TEXT + TEXT, "is not valid JSON, since the document has ended"),
        (TEXT.replace(b'"sites":[', b'"sites":[,'), "line "),
        (TEXT.decode().encode("utf-16"), "UTF-16; convert it"),
        (b"\x7fELF\2\1\1", "not a memtrace dump: line 1 is not valid JSON"),
        (b'{"snapshot": {"meta": []}}', 'not a memtrace dump: it has no "format"'),
        (b"[1, 2]", "not a memtrace dump"),
        (b'{"format": "memtrace", "x": ' + b"[" * 100000, "nested more than 64 levels"),
        (b'{"format": "memtrace", "x": "' + b"a" * 20_000_000, "a string of over 16 MiB"),
        (b'{"format": "memtrace", "x": [' + b"0," * 9_000_000, "over 8 million values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_the_cause(desk, content, cause):
    (desk.folder / "broken.json").write_bytes(content)
    message = desk.refuse("report", "broken.json")
    assert message.startswith("memtrace: cannot read broken.json: ") and cause in message


@pytest.mark.parametrize(
    "edit, cause",
    [
        (".version = 2", "version 2, and this memtrace reads up to version 1"),
        (".version = 2 | .processes[0].sites[0].stack = {}", "use a newer memtrace"),
        (
            ".processes[0].resident_timeline = [{time_ns: 2}, {time_ns: 1}]",
            ".processes[0].resident_timeline[1].time_ns goes back in time",
        ),
        (".processes[0].resident_timeline = [{heap: 1, heap_free: 2}]", "[0].heap_free"),
        ("del(.version)", ".version is missing"),
        ("del(.processes)", ".processes is missing"),
        (
            ".processes[0].sites[1].stack[0] = 9999",
            ".processes[0].sites[].stack has the index 9999",
        ),
        (".processes[0].sites[1].stack[0] = -1", ".sites[1].stack holds something that is not an"),
        (".frames = []", "and there are 0 frames"),
        (".frames[2] = null", ".frames holds something other than objects"),
        (".frames[3].offset = 7", ".frames[3].offset is not a string"),
        ('.processes[0].sites[0].held_by = {root: "stack", sites: [99]}', "has the index 99"),
        (".processes[0].holdings = [{holder: 0, held: 99}]", ".holdings has the index 99"),
        (
            '.processes[0].findings = [{kind: "double_free", address: "0x1", freed_at: [9999]}]',
            "freed_at has the",
        ),
        ('.processes[0].sites[2].live_bytes = "9"', ".sites[2].live_bytes is not a whole number"),
        (".processes[0].sites[2].scan.lost.bytes = 1e9", ".scan adds up to more than is live"),
        ('.processes[0].sites[].storage = "inline"', '.scan must be null unless the storage is "m'),
        ('.processes[0].sites[0].storage = "tape"', 'has the unknown value "tape"'),
        (".processes[0].sites[0].growth.history = [range(33)]", "is not up to 32 sizes"),
    ],
)
def test_a_wrong_value_is_named_by_its_path(desk, edit, cause):
    (desk.folder / "edited.json").write_bytes(through_jq("-S", edit))
    assert cause in desk.refuse("report", "edited.json")
    assert "edited.json" in desk.refuse("diff", SAMPLE, "edited.json")


@pytest.mark.parametrize("verdict", ["lost", "unjudged"])
def test_a_verdict_with_bytes_and_no_block_is_written_as_it_was_read(desk, verdict):
    edit = f".heap.scan = null | .sites[2].scan = {{{verdict}: {{blocks: 0, bytes: 1}}}}"
    (desk.folder / "edited.json").write_bytes(through_jq(f".processes[0] |= ({edit})"))
    written = json.loads(desk.read("report", "--format", "json", "edited.json").output)
    assert written["processes"][0]["sites"][2]["scan"][verdict] == {"blocks": 0, "bytes": 1}


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["report"], "a dump is missing"),
        (["report", "nowhere"], "cannot read nowhere: No such file"),
        (["report", "."], "cannot read .: Is a directory"),
        (["report", "dump.json", "dump.json"], "one file too many"),
        (["report", "dump.json", "--format", "svg"], "there is no format 'svg'; use text"),
        (
            ["report", "dump.json", "--group", "file"],
            "use line, function, module, stack, callers",
        ),
        (["report", "dump.json", "--min-age", "old"], "--min-age: 'old' is not a time"),
        (["report", "dump.json", "-p", "1"], "it has no process 1"),
        (["report", "dump.json", "-o", "./dump.json", "--function", "x"], "-o would replace it"),
        (["report", "dump.json", "-o", "/dev/full"], "No space left"),
        (["diff", "dump.json"], "a dump is missing; write `memtrace diff OLD NEW`"),
        (["diff", "dump.json", "dump.json", "-f", "massif"], "use text, json, html or folded"),
        (["top", "--refresh", "100ms", "-p", "1"], "give 250 ms or more"),
    ],
)
def test_bad_usage(desk, arguments, cause):
    (desk.folder / "dump.json").write_bytes(TEXT)
    assert cause in desk.refuse(*arguments)
    assert json.loads((desk.folder / "dump.json").read_bytes()) == json.loads(TEXT)
