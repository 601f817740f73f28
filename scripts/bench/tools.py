"""Runs a command under memtrace or a peer, and reads what the processes cost."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, Sequence

OURS = ("memtrace", "without root", "uprobes")
TOOLS = ("untraced", *OURS, "memleak", "heaptrack", "valgrind", "LeakSanitizer")
LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6")
# It starts at the first allocation, and sqlite3 needs it sooner. libstdc++ makes one as it loads.
LSAN_PRELOAD = "LD_PRELOAD=liblsan.so.0 libstdc++.so.6"
SLEEP_CALLS = ("23", "230", "270")  # select, clock_nanosleep, pselect6


@dataclass
class Setup:
    build: Path
    scratch: Path
    with_memleak: bool
    spawned: list["subprocess.Popen[str]"] = field(default_factory=list)

    @property
    def tools(self) -> list[str]:
        return [tool for tool in TOOLS if self.with_memleak or tool != "memleak"]

    @property
    def workload(self) -> list[str]:
        return [str(self.build / "bench/workload")]

    def private_libc(self, tool: str) -> Path:
        """A copy for each tool, since two tools' probes on one file would slow each other."""
        copy = self.scratch / tool / LIBC.name
        if not copy.exists():
            copy.parent.mkdir()
            shutil.copy(LIBC, copy)
        return copy

    def kernel_headers(self) -> Path:
        """memleak compiles against them, and wants Debian's two halves in one folder."""
        folder = self.scratch / "headers"
        if not folder.exists():
            common = sorted(Path("/usr/src").glob("linux-headers-*-common"))[-1]
            specific = common.with_name(common.name.replace("common", "amd64"))
            for half in (common, specific):
                for part in ("include", "arch/x86"):
                    shutil.copytree(half / part, folder / part, dirs_exist_ok=True)
        return folder

    def dump(self, name: str = "dump.json") -> Any:
        return json.loads((self.scratch / name).read_text())


def spawn(setup: Setup, command: Sequence[object], **variables: str) -> "subprocess.Popen[str]":
    process = subprocess.Popen(
        [str(part) for part in command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=setup.scratch,
        env={**os.environ, "PYTHONMALLOC": "malloc", **variables},
        text=True,
        errors="replace",
        process_group=0,
    )
    setup.spawned.append(process)
    return process


def end(process: "subprocess.Popen[str]") -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def end_leftovers(setup: Setup) -> None:
    """The id of a process that has been waited for may be another's by now, so it is left alone."""
    for process in reversed(setup.spawned):
        if process.returncode is None:
            end(process)


def read_until(process: "subprocess.Popen[str]", start: str) -> str:
    assert process.stdout
    seen = []
    for line in process.stdout:
        if line.startswith(start):
            return line
        seen.append(line)
    raise RuntimeError(f"{process.args!r} ended early:\n{''.join(seen[-20:])}")


def attach_memleak(setup: Setup, pid: int, libc: Path) -> "subprocess.Popen[str]":
    command = ["/usr/sbin/memleak-bpfcc", "-O", libc, "-p", pid, 86400]
    headers = str(setup.kernel_headers())
    memleak = spawn(
        setup, command, BCC_KERNEL_SOURCE=headers, PYTHONUNBUFFERED="1", PYTHONMALLOC="pymalloc"
    )
    read_until(memleak, "Attaching")
    while Path(f"/proc/{memleak.pid}/syscall").read_text().split()[0] not in SLEEP_CALLS:
        if memleak.poll() is not None:
            raise RuntimeError(f"memleak failed: {memleak.communicate()[0]}")
        time.sleep(0.01)
    return memleak


def splice(setup: Setup, pid: int, **variables: str) -> "subprocess.Popen[str]":
    """Returns the memtrace once it samples."""
    flags = ["--sample", "--via", "gate", "--follow", "-o", "dump.json", "-p", pid]
    tracer = spawn(setup, [setup.build / "memtrace", *flags], **variables)
    read_until(tracer, "memtrace: tracing")
    return tracer


@contextlib.contextmanager
def running(setup: Setup, tool: str, command: list[str]) -> Iterator["subprocess.Popen[str]"]:
    """Yields as the command starts. memleak has attached by then, which is not counted."""
    memtrace = setup.build / "memtrace"
    prefixes: dict[str, list[object]] = {
        "memtrace": [memtrace, "-o", "dump.json", "--"],
        "memtrace-small-ring": [memtrace, "--ring-size", "1M", "-o", "dump.json", "--"],
        "memtrace-no-scan": [memtrace, "--no-scan", "-o", "dump.json", "--"],
        "memtrace-skip": [memtrace, "--only", "env", "-o", "dump.json", "--", "env"],
        "without root": [
            "setpriv",
            "--bounding-set=-all",
            memtrace,
            "-o",
            "without root.json",
            "--",
        ],
        "uprobes": [memtrace, "--via", "uprobes", "-o", "uprobes.json", "--"],
        "LeakSanitizer": ["env", LSAN_PRELOAD, "LSAN_OPTIONS=exitcode=0:log_path=lsan"],
        "heaptrack": ["heaptrack", "-o", "heaptrack-data"],
        "valgrind": ["valgrind", "-q", "--leak-check=full", "--log-file=valgrind-log"],
    }
    libc = setup.private_libc(tool)
    gate = ["sh", "-c", 'read -r _ && exec "$@"', "sh"]
    process = spawn(
        setup, [*gate, *prefixes.get(tool, []), *command], LD_LIBRARY_PATH=str(libc.parent)
    )
    with contextlib.ExitStack() as stack:
        stack.callback(end, process)
        if tool == "memleak":
            stack.callback(end, attach_memleak(setup, process.pid, libc))
        tell(process, "")
        yield process


def tell(process: "subprocess.Popen[str]", line: str) -> None:
    assert process.stdin
    process.stdin.write(line + "\n")
    process.stdin.flush()


def ask(workload: "subprocess.Popen[str]", command: str) -> float:
    """The nanoseconds that one operation of the command took."""
    tell(workload, command)
    return float(read_until(workload, "= ")[2:])


def own_cpu_ns(pid: int) -> float:
    """Of the threads that are running, without child processes."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def memory_bytes(pid: int, name: str) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(name + ":"):
            return int(line.split()[1]) * 1024
    return 0


def tree_peak_bytes(pid: int) -> dict[int, int]:
    """The high-water mark of each process that is still there."""
    peaks = {}
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        peaks[pid] = memory_bytes(pid, "VmHWM")
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            peaks.update(tree_peak_bytes(int(child)))
    return peaks
