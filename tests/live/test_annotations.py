"""What memtrace makes of the calls of memtrace.h."""

import json
import random
import re
import signal
import time

import pytest
from harness import ROOT, fixture, line_of

pytestmark = pytest.mark.sources

COUNTS = ("allocations", "frees", "cancelled", "live_blocks")


def annotated(lab, scenario, *flags):
    run = lab.trace(fixture("annotated", scenario), *flags)
    return run, run.dump, run.dump.processes[0]


def counts(totals):
    return tuple(totals[key] for key in COUNTS)


def labelled(process, **labels):
    (site,) = [s for s in process["sites"] if all(s[key] == labels[key] for key in labels)]
    return site


def assert_at(dump, stack, marker):
    assert dump.frames[stack[0]]["line"] == line_of("annotated.c", marker)


def test_scopes_nest_per_thread_and_report_what_escapes(lab):
    run, dump, process = annotated(lab, "scopes")
    outer = process["scopes"]["outer"]
    assert (outer["peak_bytes"], outer["live_bytes"], outer["allocations"]) == (5000, 0, 2)
    assert process["scopes"]["thread"]["live_bytes"] == 300
    (finding,) = dump.findings
    assert [finding[key] for key in ("kind", "count", "size", "scope", "origin")] == [
        "escaped",
        1,
        100,
        "inner",
        "cache.entry",
    ]
    assert_at(dump, finding["allocated_at"], "escapes")
    assert_at(dump, finding["stack"], "closes")
    assert "a block of 100 B escaped its scope" in run.report and process["notes"] == []


def test_blocks_inside_others_count_once(lab):
    run, _, process = annotated(lab, "nested", "--heap-snapshot", "heap.heapsnapshot")
    assert process["heap"]["live_bytes"] == 10000 and "traced 9.8 KiB" in run.report
    assert process["scopes"]["all"]["peak_bytes"] == 10000 + 7000
    assert labelled(process, storage="inline")["type"] == "Array{Int8,1}"

    snapshot = json.loads((lab.folder / "heap.heapsnapshot").read_text())
    nodes, edges = snapshot["nodes"], iter(snapshot["edges"][2::3])
    names = {at: snapshot["strings"][nodes[at + 1]] for at in range(0, len(nodes), 7)}
    inside = {
        name: [names[next(edges)] for _ in range(nodes[at + 4])] for at, name in names.items()
    }
    assert next(edges, None) is None and len(names) == snapshot["snapshot"]["node_count"]
    assert len(snapshot["edges"]) == 3 * snapshot["snapshot"]["edge_count"]
    assert {name: nodes[at + 3] for at, name in names.items() if nodes[at + 3]} == {
        "Chunk [malloc]": 9000,
        "Object [pooled]": 700,
        "Array{Int8,1} [inline]": 300,
        "texture [foreign]": 7000,
    }
    assert inside["Chunk [malloc]"] == ["Object [pooled]"]
    assert inside["Object [pooled]"] == ["Array{Int8,1} [inline]"]
    assert inside["(pools)"] == ["texture [foreign]"]


def test_reports_group_and_filter_by_label(lab):
    annotated(lab, "nested")

    def report(*flags):
        return lab.read("report", "dump.json", *flags).output

    def kept(*flags):
        (process,) = json.loads(report("-f", "json", *flags))["processes"]
        return sorted(site["live_bytes"] for site in process["sites"]), list(process["pools"])

    assert kept("--pool", "dev") == ([7000], ["device"])
    assert kept("--origin", "^object$") == ([1000], ["objects"])
    assert kept("--type", "Array{*}") == ([300], ["objects"])
    assert kept("--scope", "all")[0] == [300, 1000, 7000, 10000]
    for group, entry in dict(
        type="300 B  Array{Int8,1}",
        origin="6.8 KiB  texture",
        pool="1.3 KiB  objects",
        storage="1000 B  pooled",
        scope="8.1 KiB  all",
    ).items():
        assert entry in report("--group", group)
    assert report("--storage", "inline", "-f", "folded").endswith(" 300\n")
    assert report("--pool", "objects", "-f", "folded").endswith(" 1300\n")
    assert "mem_heap_B=8300" in report("--storage", "pools", "-f", "massif")
    assert report("-f", "json") == (lab.folder / "dump.json").read_text()


def test_tags_are_copied_and_follow_their_block(lab):
    run, dump, process = annotated(lab, "tags")
    grown = labelled(process, origin="first", live_blocks=1)
    assert (grown["type"], grown["bytes_at_peak"]) == ("Vector<unsigned int>", 900000)
    odd = labelled(process, storage="mapped")["origin"]
    assert odd == "</script>\\x1b[31m\\xff" and "\033" not in run.report
    assert len(process["pools"]) == 2 and list(process["scopes"]) == ['"\n']
    upload, other = process["adaptations"]
    assert [upload[key] for key in ("what", "from", "to", "count", "bytes")] == [
        "upload",
        "first",
        odd,
        3,
        12288,
    ]
    assert (other["what"], other["from"], other["to"]) == (None, None, "first")
    assert_at(dump, upload["stack"], "adapts")
    assert run.report.index("12.0 KiB  upload: first -> ") < run.report.index("10 B  copy: ")


@pytest.mark.essential
@pytest.mark.kernel
def test_batches_cancels_and_moves(lab, links):
    _, dump, process = annotated(lab, "pools")
    assert counts(process["pools"]["messages"]) == (1000, 1, 100, 899)
    assert process["pools"]["messages"]["allocated_bytes"] == 32000
    assert dump.total("allocations", "deserialize", storage="pooled") == 1000
    assert counts(labelled(process, origin="survivor")) == (1, 1, 0, 0)
    assert dump.findings == process["notes"] == []


def test_bad_frees_to_a_pool(lab):
    run, dump, process = annotated(lab, "bad_pools", "--no-scan")
    expected = {
        "wrong pool": "mismatched_free",
        "twice": "double_free",
        "unknown": "unknown_free",
        "heap block": "mismatched_free",
    }
    assert [finding["kind"] for finding in dump.findings] == list(expected.values())
    for finding, marker in zip(dump.findings, expected):
        assert_at(dump, finding["stack"], marker)
    assert "free to pool right of another pool's block of 10 B" in run.report
    assert counts(process["pools"]["left"]) == (1, 1, 0, 0)


def test_only_closed_memory_makes_a_use_a_finding(lab):
    _, dump, _ = annotated(lab, "uses")
    assert [(each["kind"], each["size"]) for each in dump.findings] == [
        ("use_after_close", 64),
        ("use_after_close", 100),
    ]
    for finding, marker in zip(dump.findings, ("heap use", "stale use")):
        assert_at(dump, finding["stack"], marker)


def test_a_child_inherits_pools_and_its_scope(lab):
    _, dump, _ = annotated(lab, "forks", "--follow")
    parent, child = dump.processes
    assert counts(parent["pools"]["shared"]) == (1, 0, 0, 1)
    assert counts(child["pools"]["shared"]) == (1, 1, 0, 1)
    assert child["scopes"]["both"]["live_bytes"] == 7 and dump.findings == []


@pytest.mark.kernel
def test_a_string_on_a_page_that_was_never_read(lab, links):
    assert list(annotated(lab, "untouched")[2]["pools"]) == ["far"]


@pytest.mark.kernel
def test_bad_input_is_bounded_and_reported(lab):
    run, dump, process = annotated(lab, "abuse")
    notes = "\n".join(process["notes"])
    for expected in (
        "1 call with NULL",
        "2 calls with a string that cannot be read",
        "1 call with a string of over 511",
        "1 call of memtrace_scope_leave outside",
        "1 call of memtrace_scope_enter whose thread ended",
        "10 calls of memtrace_scope_enter over 64 deep",
        "1 call of memtrace_scope_close for",
        "1 call of memtrace_tag or",
        "1 call with an impossible",
        "1 call that put a block where",
        "1 call with an unknown storage",
        "1 call of memtrace_alloc_many for over",
        "1 call of memtrace_alloc_many whose array",
    ):
        assert expected in notes
    assert run.output == "unharmed\n" and dump.findings == []
    assert "x" * 511 + "..." in process["scopes"]
    assert counts(process["pools"]["pool"]) == (2, 1, 0, 1)


def test_a_million_tags(lab):
    run, _, process = annotated(lab, "many_tags")
    assert "reached the limit of 65,536 distinct tags" in run.report
    assert labelled(process, storage="malloc")["origin"] == "[past the limit]"
    assert list(process["pools"]) == ["still named"]


def test_pools_are_sampled_by_bytes(lab):
    lab.environment["MEMTRACE_SEED"] = "1"
    _, dump, process = annotated(lab, "sampled", "--sample=16K")
    for pool, truth in (("messages", 3200000), ("single", 10240000)):
        site = labelled(process, pool=pool)
        assert 0 < abs(site["live_bytes"] - truth) < 4 * site["error"]["live_bytes"] < truth / 3
        assert site["allocations"] == site["frees"] + site["live_blocks"]
    assert dump.findings == process["notes"] == []


@pytest.mark.parametrize("seed", [1, 2])
def test_each_allocation_ends_once_through_attaches(lab, seed):
    target = lab.start_ready(fixture("annotated", "churns", seed))
    chance = random.Random(seed)
    cancelled = 0
    for _ in range(4):
        tracer = lab.attach(target.pid)
        time.sleep(chance.uniform(0.05, 0.15))
        process = tracer.finish(signal.SIGINT).dump.process
        assert process["findings"] == process["notes"] == [] and len(process["pools"]) == 3
        for allocations, *ends in map(counts, process["pools"].values()):
            assert allocations == sum(ends) and ends[2] <= 400
            cancelled += ends[1]
    assert cancelled > 0 and target.poll() is None


def example_line(name, text):
    lines = (ROOT / "docs/examples" / name).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def test_the_tensor_example(lab):
    run = lab.trace(fixture("tensors"), "--fail-on", "finding", status=23)
    dump = run.dump
    (finding,) = dump.findings
    assert [finding[key] for key in ("kind", "origin", "scope", "size")] == [
        "use_after_close",
        "layers[3].weight",
        "model",
        512 << 10,
    ]
    for key, call in (
        ("allocated_at", "memtrace_alloc"),
        ("freed_at", "memtrace_free"),
        ("stack", "memtrace_use"),
    ):
        assert dump.frames[finding[key][0]]["line"] == example_line("tensors.c", call)
    assert dump.process["scopes"]["model"]["peak_bytes"] == 2 << 20
    assert "to_float32: layers[0].weight -> compact.weight" in run.report


def test_the_game_example(lab):
    run = lab.trace(fixture("game"))
    dump = run.dump
    assert dump.process["frame_marks"] == dict(
        count=120, worst=90, worst_allocations=2001, worst_frees=2000
    )
    assert [(each["kind"], each["count"], each["size"]) for each in dump.findings] == [
        ("escaped", 1, 6)
    ]
    assert dump.process["pools"]["frame arena"]["peak_bytes"] == 96000
    assert re.search(r"36\.6 +36\.6 +2,000  spawn_particles", run.report)
    assert re.search(r" 1 +1\.0 +1  draw_score", run.report)


def test_summaries_show_counts_per_frame(lab):
    target = lab.start_ready(fixture("annotated", "churns", 1))
    run = lab.memtrace("top", "-i", "200ms", "-d", "1", "-p", target.pid).finish()
    assert "ALLOC/f FREE/f" in run.output and re.search(
        r"pooled \S+  frames \d+  worst", run.output
    )
    assert re.search(r"\d +[\d.]+ +[\d.]+ +\S+ .+\[a\] random_batch", run.output)
