"""What the views cost: reports from a dump, the page in a browser, and the live top."""

import os
import shutil
import subprocess
import time
from statistics import median
from typing import Iterator, Sequence

from selenium.webdriver import Chrome, ChromeOptions
from selenium.webdriver.chrome.service import Service

from .speed import PROGRAMS, time_program
from .tables import Table
from .tools import Setup, ask, end, running, spawn

FORMATS = ("text", "json", "html", "pprof", "folded", "massif")
QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking \
disable-component-update disable-sync no-sandbox window-size=1400,1200"

# Each runs until the frame after its result has been drawn.
ACTIONS = {
    "change the weight": 'document.querySelectorAll("#flame .choice button")[3].click()',
    "zoom": "for (const key of [...Array(8).fill('ArrowDown'), 'Enter'])"
    ' document.querySelector("canvas").dispatchEvent(new KeyboardEvent("keydown", {key}))',
    "search": 'const box = document.querySelector("#flame input");'
    ' box.value = "digit_3"; box.dispatchEvent(new Event("input"))',
    "sort the table": 'document.querySelectorAll("th button")[6].click()',
    "open a site": 'document.querySelector(".opener").click()',
}
JSON_TURNS = 21
TIMED = """const done = arguments[0], start = performance.now(); %s;
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""


def cost(setup: Setup, command: Sequence[object]) -> tuple[float, float]:
    """The median seconds and MiB of three runs."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", "peak", *map(str, command)],
            cwd=setup.scratch,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        runs.append((time.monotonic() - start, int((setup.scratch / "peak").read_text()) / 1024))
    return median(run[0] for run in runs), median(run[1] for run in runs)


def report_cost(setup: Setup, dump: str, name: str) -> tuple[float, float]:
    return cost(setup, [setup.build / "memtrace", "report", dump, "--format", name])


def dump_with_stacks(setup: Setup, count: int) -> str:
    name = f"stacks-{count}.json"
    if not (setup.scratch / name).exists():
        with running(setup, "memtrace", setup.workload) as run:
            ask(run, f"stacks {count}")
            run.communicate()
        assert len(setup.dump()["processes"][0]["sites"]) >= count
        (setup.scratch / "dump.json").rename(setup.scratch / name)
    return name


def report(setup: Setup) -> Iterator[Table]:
    for tool in ("heaptrack", "memtrace"):
        time_program(setup, tool, PROGRAMS["clang++"])
    (data,) = setup.scratch.glob("heaptrack-data*")
    theirs = cost(setup, ["heaptrack_print", data])
    rows = [["Format", "Time", "to `heaptrack_print`", "Memory", "to `heaptrack_print`"]]
    for name in FORMATS:
        seconds, size = report_cost(setup, "dump.json", name)
        rows.append([name, f"{seconds:.2f} s", f"{seconds / theirs[0]:.2f}"])
        rows[-1] += [f"{size:.0f} MiB", f"{size / theirs[1]:.2f}"]
    sites = len(setup.dump()["processes"][0]["sites"])
    yield Table(f"A report on the clang++ run, which has {sites:,} sites", rows)

    dumps = [dump_with_stacks(setup, count) for count in (1, 30_000, 300_000)]
    rows = [["Format", "Time", "Memory"]]
    for name in FORMATS:
        none, small, large = (report_cost(setup, dump, name) for dump in dumps)
        ratios = [f"{(large[i] - none[i]) / (small[i] - none[i]):.1f}" for i in (0, 1)]
        rows.append([name, *ratios])
    yield Table("A report on 300,000 sites to one on 30,000, both net of an empty one", rows)


def json_tokens(setup: Setup) -> Iterator[Table]:
    time_program(setup, "memtrace", PROGRAMS["clang++"])
    timer = spawn(setup, [setup.build / "bench/json_speed", "dump.json"])
    turns = [(ask(timer, "own"), ask(timer, "yajl")) for _ in range(JSON_TURNS)]
    report_ns = report_cost(setup, "dump.json", "text")[0] * 1e9
    rows = [["", "One pass", "to YAJL", "to memtrace's whole text report"]]
    for i, name in enumerate(["memtrace's tokenizer", "YAJL"]):
        ns = median(turn[i] for turn in turns)
        to_yajl = median(turn[i] / turn[1] for turn in turns)
        rows.append([name, f"{ns / 1e6:.0f} ms", f"{to_yajl:.2f}", f"{ns / report_ns:.2f}"])
    size = (setup.scratch / "dump.json").stat().st_size / 2**20
    yield Table(f"clang++'s dump of {size:.0f} MiB, as the median of {JSON_TURNS} turns", rows)


def page(setup: Setup) -> Iterator[Table]:
    options = ChromeOptions()
    for flag in QUIET.split():
        options.add_argument(f"--{flag}")  # type: ignore[no-untyped-call]
    rows = [["", "1,000 stacks", "100,000 stacks"], ["open"], *([name] for name in ACTIONS)]
    with Chrome(service=Service(shutil.which("chromedriver") or ""), options=options) as browser:
        for count in (1000, 100_000):
            dump = dump_with_stacks(setup, count)
            command = [setup.build / "memtrace", "report", dump, "-o", "page.html"]
            subprocess.run([*map(str, command)], cwd=setup.scratch, capture_output=True, check=True)
            start = time.monotonic()
            browser.get((setup.scratch / "page.html").as_uri())
            browser.execute_async_script(TIMED % "")
            rows[1].append(f"{(time.monotonic() - start) * 1000:,.0f} ms")
            for row, action in zip(rows[2:], ACTIONS.values()):
                row.append(f"{browser.execute_async_script(TIMED % action):,.0f} ms")
    yield Table("The page in headless Chromium, until the result is drawn", rows)


def top(setup: Setup) -> Iterator[Table]:
    """Attached, since a launched command would be held back and never drop."""
    tmux = ["tmux", "-u", "-S", str(setup.scratch / "tmux")]

    def expect(text: str, *keys: str) -> None:
        if keys:
            subprocess.run([*tmux, "send-keys", *keys], check=True)
        deadline = time.monotonic() + 60
        while text not in subprocess.getoutput(" ".join([*tmux, "-N", "capture-pane", "-p"])):
            if time.monotonic() > deadline:
                raise RuntimeError(f"top never showed '{text}'")
            time.sleep(0.05)

    server = spawn(setup, [*tmux, "-f", os.devnull, "-D"])
    target = spawn(setup, setup.workload)
    try:
        expect("no current")
        command = f"{setup.build}/memtrace top --refresh 250ms -o dump.json -p {target.pid}; cat"
        subprocess.run([*tmux, "new-session", "-d", "-c", setup.scratch, command], check=True)
        expect("q:Quit")
        ask(target, "hold 5000000")
        expect("5.0M")
        assert target.stdin
        target.stdin.write("loop 1 1000000\n")
        target.stdin.flush()
        expect("The last scan", "s")
        ask(target, "hold 1")
        expect("wrote dump.json", "F10")
    finally:
        end(target)
        end(server)
    process = setup.dump()["processes"][0]
    figures = [
        process["heap"]["live_blocks"],
        process["heap"]["allocations"],
        process["dropped_events"],
    ]
    yield Table(
        "`top` at 250 ms, with a scan while the process allocates at full speed",
        [["Live blocks", "Allocations", "Dropped events"], [f"{each:,}" for each in figures]],
    )
