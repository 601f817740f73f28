"""Prints the tables as Markdown to stdout, and its progress and failures to stderr."""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Callable, Iterator

from . import (
    annotated,
    footprint,
    inspecting,
    machine,
    manual,
    pauses,
    python,
    recording,
    sampling,
    speed,
    splicing,
    system,
    views,
)
from .tables import Table, markdown
from .tools import Setup, end_leftovers

# In the order of docs/performance.md.
SECTIONS: dict[str, Callable[[Setup], Iterator[Table]]] = {
    "loop": speed.loop,
    "programs": speed.programs,
    "redis": recording.redis,
    "handover": recording.handover,
    "room": recording.gate_memory,
    "processes": speed.processes,
    "attach": footprint.attach,
    "memory": footprint.memory,
    "dense": footprint.dense,
    "churn": footprint.churn,
    "forks": footprint.forks,
    "pause": pauses.pause,
    "inspect": inspecting.inspect,
    "overhead": speed.overhead,
    "limit": speed.limit,
    "gate": sampling.gate,
    "sampled": sampling.sampled_programs,
    "launch": sampling.launch,
    "splice": splicing.splicing,
    "estimates": sampling.estimates,
    "agreement": sampling.agreement,
    "python": python.python,
    "annotations": annotated.annotations,
    "report": views.report,
    "json": views.json_tokens,
    "page": views.page,
    "top": views.top,
    "daemon": system.idle_daemon,
    "crowd": system.crowd,
    "brief": system.brief,
}
SECTION_LIMIT_MINUTES = 30
NOT_MEASURED = "Not measured."


def give_up(*_: object) -> None:
    raise RuntimeError(f"the section took over {SECTION_LIMIT_MINUTES} minutes")


def measure(name: str, build: Path, with_memleak: bool) -> str:
    """Leaves no process or file behind that could disturb the next section, even if it fails."""
    with tempfile.TemporaryDirectory(prefix="memtrace-bench-") as scratch:
        setup = Setup(build, Path(scratch), with_memleak)
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(SECTION_LIMIT_MINUTES * 60)
        try:
            return markdown(SECTIONS[name](setup))
        finally:
            signal.alarm(0)
            end_leftovers(setup)


def clear_page(names: list[str], description: str) -> str:
    """
    Removes the old tables first, so that none outlasts a failure. Returns the line that the new
    ones need if the others are from another machine.
    """
    try:
        is_apart = set(names) != set(SECTIONS) and manual.read("machine") != description
        manual.write(
            dict.fromkeys(names, NOT_MEASURED) | ({} if is_apart else {"machine": description})
        )
    except manual.MissingBlock as error:
        sys.exit(f"bench: {error}")
    return f"\n\n{machine.describe_briefly()}" if is_apart else ""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH=...")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument(
        "--write", action="store_true", help="also put the tables into docs/performance.md"
    )
    parser.add_argument("--no-memleak", action="store_true", help="leave out bcc's memleak")
    parser.add_argument(
        "--no-memleak-in",
        action="append",
        default=[],
        choices=SECTIONS,
        metavar="SECTION",
        help="leave it out of one section",
    )
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    arguments = parser.parse_intermixed_args()
    if set(arguments.sections) - set(SECTIONS):
        parser.error(f"the sections are: {', '.join(SECTIONS)}")
    if os.geteuid() != 0:
        parser.error("the benchmark needs root; run `sudo make bench`")
    if not Path("/usr/sbin/memleak-bpfcc").exists():
        parser.error("the peers are missing; run `scripts/setup bench`")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    names = arguments.sections or list(SECTIONS)
    description = machine.describe().markdown()
    origin = clear_page(names, description) if arguments.write else ""
    print(description)

    failed = []
    for name in names:
        start = time.monotonic()
        with_memleak = not arguments.no_memleak and name not in arguments.no_memleak_in
        try:
            tables = measure(name, arguments.build.resolve(), with_memleak)
        except Exception:
            traceback.print_exc()
            failed.append(name)
            tables = NOT_MEASURED
        print(f"\n## {name}\n\n{tables}\n")
        print(f"bench: {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        if arguments.write:
            manual.write({name: tables + origin})
    if failed:
        sys.exit(f"bench: these sections failed: {' '.join(failed)}")


main()
