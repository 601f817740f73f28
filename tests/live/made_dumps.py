"""Dumps that are made up, for what no small program would produce."""

import json

from harness import ROOT

SAMPLE = ROOT / "tests/samples/dump-v1-scanned.json"
TALLY = ("allocations", "frees", "allocated_bytes", "live_blocks", "live_bytes")
HOSTILE = ["</script><img src=x onerror=console.error(1)>", "<!--<script>", "a;b\nc 12", "\x1b[2J#"]


def site(stack, size, blocks=1, **more):
    """`stack` is innermost first, of "function" or "function:line"."""
    figures = dict(allocations=blocks, frees=0, live_blocks=blocks, live_bytes=size * blocks)
    figures.update(allocated_bytes=size * blocks, bytes_at_peak=size * blocks)
    return dict(stack=stack, stack_complete=True, storage="malloc", **{**figures, **more})


def made_dump(sites, comm="app", build_id="aa", **facts):
    frames = {}
    for each in sites:
        each["stack"] = [
            frames.setdefault(name, len(frames)) for name in [*each["stack"], "_start"]
        ]

    def frame(name, index):
        function, _, line = name.rpartition(":") if name.split(":")[-1].isdigit() else (name, "", 1)
        place = dict(module="/app/app", build_id=build_id, offset=hex(0x1000 + index))
        return dict(function=function, file="app.c", line=int(line), **place)

    heap = {key: sum(each[key] for each in sites) for key in TALLY}
    heap["peak_bytes"] = sum(each["bytes_at_peak"] for each in sites)
    process = dict(pid=7, comm=comm, command=[comm], from_start=True, allocators=["glibc"])
    process.update(heap=heap, mapped=dict.fromkeys(heap, 0), sites=sites, **facts)
    document = dict(format="memtrace", version=1, mode="exact", peak_bytes=heap["peak_bytes"])
    return dict(document, frames=[frame(*item) for item in frames.items()], processes=[process])


def save(lab, name, document):
    (lab.folder / name).write_text(json.dumps(document))
    return name


def hostile_dump():
    return made_dump([site([name, "main"], 100) for name in HOSTILE], comm=HOSTILE[0] + HOSTILE[3])
