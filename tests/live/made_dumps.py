"""Dumps that are made up, for what no small program would produce."""

import json

from harness import ROOT

SAMPLE = ROOT / "tests/samples/dump-v1-scanned.json"
TALLY = ("allocations", "frees", "allocated_bytes", "live_blocks", "live_bytes")
MIB = 1 << 20
HOSTILE = ["</script><img src=x onerror=console.error(1)>", "<!--<script>", "a;b\nc 12", "\x1b[2J#"]


def site(stack, size, blocks=1, **more):
    """`stack` is innermost first, of "function" or "function:line"."""
    figures = dict(allocations=blocks, frees=0, live_blocks=blocks, live_bytes=size * blocks)
    figures.update(allocated_bytes=size * blocks, bytes_at_peak=size * blocks)
    return dict(stack=stack, stack_complete=True, **{"storage": "malloc", **figures, **more})


def growing(site, history):
    return dict(site, growth=dict(history=history))


def made_process(sites, comm, **facts):
    def totals(storage):
        own = [each for each in sites if each["storage"] == storage]
        sums = {key: sum(each[key] for each in own) for key in TALLY}
        return dict(sums, peak_bytes=sum(each["bytes_at_peak"] for each in own))

    process = dict(pid=7, comm=comm, command=[comm], from_start=True, allocators=["glibc"])
    process.update(heap=totals("malloc"), mapped=totals("mapped"), sites=sites, **facts)
    if totals("shared")["peak_bytes"]:
        process["shared"] = totals("shared")
    return process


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

    process = made_process(sites, comm, **facts)
    heap = process["heap"]
    document = dict(format="memtrace", version=1, mode="exact", peak_bytes=heap["peak_bytes"])
    return dict(document, frames=[frame(*item) for item in frames.items()], processes=[process])


def several_processes(**sites_by_name):
    """With the pids 7, 8 and so on."""
    document = made_dump([each for sites in sites_by_name.values() for each in sites])
    document["processes"] = [
        made_process(sites, comm, pid=7 + turn, start_ns=turn)
        for turn, (comm, sites) in enumerate(sites_by_name.items())
    ]
    return document


def look(time_ns, **more):
    parts = dict(heap=100 * MIB, stacks=MIB, mapped=MIB, shared=0, files=2 * MIB)
    parts.update((key, more.pop(key)) for key in [*parts] if key in more)
    facts = dict(heap_free=0, heap_releasable=0, swapped=0, allocator="glibc", arenas=1, threads=1)
    return dict(parts, time_ns=time_ns, total=sum(parts.values()), **{**facts, **more})


def resident_dump():
    """An attached process with each kind of site, growth at no site, and older blocks."""

    def settled(cause, gained):
        history = [step * MIB for step in range(16)]
        return dict(cause=cause, gained_bytes=gained, bytes_per_second=gained // 8, history=history)

    touches = dict(storage="touched", bytes_at_peak=0, growth=settled("touches", 16 * MIB))
    lost = dict(lost_mappings=1, lost_mapped_bytes=1024 * MIB)
    sites = [
        site(["refill_cache"], MIB, 30, resident_bytes=30 * MIB, growth=settled("replaces", 0)),
        site(["reserve"], 1024 * MIB, storage="mapped", resident_bytes=4096, **lost),
        site(["map_frame"], MIB, 20, storage="shared", resident_bytes=20 * MIB),
        site(["fill_table"], MIB, 16, **touches),
    ]
    free = dict(heap_free=60 * MIB, heap_releasable=50 * MIB)
    mappings = [dict(name=HOSTILE[0], address="0x1000", bytes=20 * MIB)]
    end = look(
        8 * 10**9,
        mapped=57 * MIB,
        shared=20 * MIB,
        gaps=HOSTILE,
        largest_mappings=mappings,
        **free
    )
    point = dict(heap_bytes=30 * MIB, mapped_bytes=1024 * MIB, rss_bytes=end["total"])
    document = made_dump(
        sites,
        from_start=False,
        end_ns=end["time_ns"],
        history_interval_ns=10**9 // 2,
        rss_bytes=end["total"],
        unexplained_bytes=40 * MIB,
        timeline=[dict(point, time_ns=second * 10**9) for second in range(9)],
        resident=dict(start=look(0), end=end),
        older=[dict(size=4096, type=HOSTILE[0], blocks=2560, bytes=10 * MIB, resembles=0)],
    )
    return dict(document, duration_ns=end["time_ns"])


def inspected_dump():
    (traced,) = resident_dump()["processes"]
    resident = dict(end=dict(traced["resident"]["end"], heap_free=None, heap_releasable=None))
    older = [dict(traced["older"][0], resembles=None)]
    return dict(made_dump([], from_start=False, resident=resident, older=older), inspected=True)


def save(lab, name, document):
    (lab.folder / name).write_text(json.dumps(document))
    return name


def hostile_dump():
    return made_dump([site([name, "main"], 100) for name in HOSTILE], comm=HOSTILE[0] + HOSTILE[3])
