"""Corrupt files and stacks cost names or frames, never the run."""

import json
import random
import re
import signal
import socket
import subprocess

import pytest
from harness import FIXTURES, PATIENCE, fixture
from made_dumps import made_dump, save, site


def sections(path):
    listing = subprocess.check_output(["readelf", "-SW", path], text=True)
    rows = re.findall(r"\] (\.\S+) +\S+ +\w{16} (\w+) (\w+)", listing)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


def trace_damaged(lab, content):
    lab.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # libelf leaks a broken string table
    program = lab.folder / "damaged"
    program.unlink(missing_ok=True)
    program.write_bytes(content)
    program.chmod(0o755)
    heap = lab.trace(["./damaged", "spike"]).dump.process["heap"]
    assert (heap["allocations"], heap["live_bytes"]) == (13, 2000000)


@pytest.mark.parametrize(
    "pattern", [r"\.debug_", r"\.eh_frame", r"\.(symtab|strtab|shstrtab|note)"]
)
def test_corrupt_sections(lab, pattern):
    original = (FIXTURES / "heap").read_bytes()
    places = [
        place for name, place in sections(FIXTURES / "heap").items() if re.match(pattern, name)
    ]
    for seed in range(6):
        noise = random.Random(seed)
        content = bytearray(original)
        for offset, size in places:
            for _ in range(1 + size * seed // 200):
                content[offset + noise.randrange(size)] = noise.choice(
                    [0, 0xFF, noise.randrange(256)]
                )
        trace_damaged(lab, content)


def test_truncated_file_and_corrupt_section_headers(lab):
    original = (FIXTURES / "heap").read_bytes()
    headers = int.from_bytes(original[40:48], "little")
    for length in (sections(FIXTURES / "heap")[".debug_info"][0] + 100, headers + 100):
        trace_damaged(lab, original[:length])
    trace_damaged(lab, original[:headers] + random.Random(1).randbytes(len(original) - headers))


def test_a_stack_full_of_garbage(lab):
    dump = lab.trace(fixture("stacks", "garbage")).dump
    assert dump.total("live_bytes", "wreck_stack") == 300 * 1000


def trend_as_rewritten(desk, size, error, **facts):
    """The trend of a site that has held the same bytes for a second."""
    sites = [site(["f"], size, error={"live_bytes": error}, growth={"history": [size] * 10})]
    document = made_dump(sites, end_ns=10**9, history_interval_ns=10**8, **facts)
    once = desk.read("report", save(desk, "dump.json", document), "-f", "json").output
    assert desk.memtrace("report", "-", "-f", "json").finish(stdin=once.encode()).output == once
    return json.loads(once)["processes"][0]["sites"][0]["growth"]["trend"]


def test_an_error_counts_only_as_far_as_a_dump_can_keep_it(desk):
    assert trend_as_rewritten(desk, 1000, 1000, sampler="gate") is None
    assert trend_as_rewritten(desk, 1000, 1000) == "steady"
    assert trend_as_rewritten(desk, 2**56, 2**56, sampler="gate") == "steady"


def test_a_rate_that_no_integer_holds_is_capped(desk):
    figures = dict(live_bytes=0, allocations=2**64 - 1)
    sites = [dict(figures, id=0, stack=0, storage="malloc")]
    process = dict(id=1, from_start=True, end_ns=1, heap=figures, mapped=figures, sites=sites)
    events = dict(
        hello=dict(format="memtrace-stream", version=1),
        stack=dict(frames=[]),
        update=dict(duration_ns=1, processes=[process]),
    )
    stream = "".join(
        f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in events.items()
    )
    with socket.create_server(str(desk.folder / "live.sock"), family=socket.AF_UNIX) as server:
        server.settimeout(PATIENCE)
        flags = ["--refresh", "250ms", "-d", 1, "--sort", "count"]
        top = desk.memtrace("top", *flags, "--connect", "./live.sock")
        with server.accept()[0] as client:
            client.sendall(f"HTTP/1.0 200 OK\r\n\r\n{stream}".encode())
            assert "alloc/s 9.2E " in top.finish().output


@pytest.mark.essential
@pytest.mark.kernel
def test_a_confined_process_is_traced_like_any_other(lab):
    target = lab.start_ready(fixture("tree", "confined"))
    tracer = lab.attach(target.pid)
    target.step()
    assert tracer.finish(signal.SIGINT).dump.total("live_bytes", "leak") == 4000
    target.step()
