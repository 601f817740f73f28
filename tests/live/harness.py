"""Starts memtrace and its targets, and reads dumps."""

import contextlib
import gzip
import json
import os
import re
import select
import signal
import socket
import stat
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MEMTRACE = Path(os.environ.get("MEMTRACE", ROOT / "build/memtrace")).resolve()
FIXTURES = Path(os.environ.get("FIXTURES", ROOT / "build/fixtures")).resolve()
NOBODY = 65534
PATIENCE = int(os.environ.get("PATIENCE", 120))
# For tests that need a certain amount of work to be done in their time.
SLOWNESS = int(os.environ.get("SLOWNESS", 1))
# An attached process does not wait, and calls from a new place send copies of their stacks until
# memtrace has had a turn. Some thousands of those fill the usual ring, and the rest are cut.
ROOM_FOR_A_BURST = "--ring-size=256M"


def fixture(name, *arguments):
    return [str(FIXTURES / name), *map(str, arguments)]


def restless():
    """Its threads never rest. They would starve memtrace, and the tests that run beside it."""
    return ["nice", "-n", "19", *fixture("behaviour", "busy")]


def line_of(source, marker):
    """The number of the fixture's line that has the comment `line: MARKER`."""
    lines = (ROOT / "tests/fixtures" / source).read_text().splitlines()
    endings = (f"line: {marker} */", f"line: {marker}")
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(endings)]
    return number


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def is_listening(path):
    """A socket's file is there a moment before its server listens."""
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


def read_line(stream):
    """Reads no further than the line, so the stream can still be polled."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE)[0], f"timed out after {line!r}"
        byte = os.read(stream.fileno(), 1)
        if not byte:
            break
        line += byte
    return line.decode()


def status_field(pid, name):
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{name}:"):
            return line.split()[1]


def is_probed(pid, with_padding=True):
    """Whether any code of the program, its allocator, libc or the loader differs from its file."""
    program = os.readlink(f"/proc/{pid}/exe")
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, permissions, offset, *_, path = line.split()
            is_wanted = path == program or re.search(r"/libc\.so|/ld-|/lib\w+malloc", path)
            if "x" in permissions and is_wanted:
                start, end = (int(part, 16) for part in addresses.split("-"))
                memory.seek(start)
                on_disk = Path(f"/proc/{pid}/map_files/{start:x}-{end:x}").read_bytes()[
                    int(offset, 16) :
                ][: end - start]
                # A memtrace that is killed in an errand leaves that in the zeros after the code.
                on_disk = on_disk if with_padding else on_disk.rstrip(b"\0")
                if memory.read(len(on_disk)) != on_disk:
                    return True
    return False


def thread_ids(pid):
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def is_ptraced(pid):
    for tid in thread_ids(pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if status_field(tid, "TracerPid") != "0":
                return True
    return False


def scanned_bytes(process):
    """By verdict."""
    scan = process["heap"]["scan"]
    assert sum(part["bytes"] for part in scan.values()) == process["heap"]["live_bytes"]
    return {key: part["bytes"] for key, part in scan.items()}


READ_BACK = set()


def assert_reads_back(dump):
    """memtrace's own reader must accept whatever memtrace writes."""
    if hash(dump) not in READ_BACK:
        command = [MEMTRACE, "report", "--format", "folded", "-"]
        run = subprocess.run(command, input=dump, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        assert run.returncode == 0, run.stderr.decode()
        READ_BACK.add(hash(dump))


class Dump:
    def __init__(self, text):
        assert_reads_back(text if isinstance(text, bytes) else text.encode())
        self.document = json.loads(text)
        self.frames = self.document["frames"]
        self.processes = self.document["processes"]
        for process in self.processes:
            self.check_sums(process)

    @staticmethod
    def check_sums(process):
        books = [(process["heap"], "storage", "malloc"), (process["mapped"], "storage", "mapped")]
        books += [(process["shared"], "storage", "shared")] if "shared" in process else []
        books += [(totals, "pool", name) for name, totals in process["pools"].items()]
        for totals, label, name in books:
            sites = [site for site in process["sites"] if site[label] == name]
            for key in ("allocations", "frees", "allocated_bytes", "live_blocks", "live_bytes"):
                assert sum(site[key] for site in sites) == totals[key]
            assert sum(site["bytes_at_peak"] for site in sites) == totals["peak_bytes"]

    @property
    def process(self):
        (process,) = self.processes
        return process

    def functions(self, stack):
        return [self.frames[index]["function"] for index in stack]

    def sites(self, function=None, line=None, storage="malloc", process=None):
        """The sites with a frame in `function`, or at (source, marker)."""

        def matches(frame):
            if line:
                return (frame["file"] or "").endswith(line[0]) and frame["line"] == number
            return frame["function"] == function

        number = line and line_of(*line)
        return [
            site
            for each in ([process] if process else self.processes)
            for site in each["sites"]
            if site["storage"] == storage and any(matches(self.frames[i]) for i in site["stack"])
        ]

    def total(self, key, *arguments, **options):
        return sum(site[key] for site in self.sites(*arguments, **options))

    @property
    def findings(self):
        return [finding for process in self.processes for finding in process["findings"]]


class Child(subprocess.Popen):
    """A process in a group of its own, which answers each line of input with "done"."""

    def __init__(self, command, lab, **options):
        pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        defaults = dict(pipes, cwd=lab.folder, env=lab.environment, process_group=0, bufsize=0)
        super().__init__([str(part) for part in command], **{**defaults, **options})
        self.lab = lab

    def expect(self, line):
        assert read_line(self.stdout) == line + "\n"

    def step(self):
        self.stdin.write(b"\n")
        self.expect("done")

    def wait_for_tracing(self):
        """Returns the pid that memtrace names."""
        line = read_line(self.stderr)
        assert line.startswith("memtrace: tracing"), line
        return int(line.split("(pid ")[1].split(")")[0])

    def catch_up(self):
        """Returns once memtrace has handled all that has happened so far."""
        self.send_signal(signal.SIGUSR1)
        line = read_line(self.stderr)
        # Whether a burst of calls brings these lines depends on the machine's speed.
        while re.search("the probes make|the gate makes|moved to the gate", line):
            line = read_line(self.stderr)
        assert "wrote" in line, line

    def stop(self):
        """Returns once SIGSTOP has taken effect."""
        self.send_signal(signal.SIGSTOP)
        wait_until(lambda: status_field(self.pid, "State") == "T")

    def children(self):
        listing = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text()
        return [int(pid) for pid in listing.split()]

    def signal_group(self, number):
        os.killpg(self.pid, number)

    def finish(self, send=None, stdin=None):
        if send:
            self.send_signal(send)
        output, report = self.communicate(stdin, timeout=PATIENCE)
        self.output = (output or b"").decode()
        self.report = (report or b"").decode()
        assert "Sanitizer:" not in self.report and "runtime error" not in self.report, self.report
        self.lab.check_dumps()
        return self

    @property
    def dump(self):
        return self.lab.dump()


class Lab:
    """A folder, and the processes of one test."""

    def __init__(self, folder):
        self.folder = folder
        self.children = []
        self.writes_dumps = False
        self.checked_files = set()
        self.source = "auto"
        self.identity = {}
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SUDO_", "DEBUGINFOD_"))
        }

    def use(self, source):
        """With "nobody", memtrace and its targets run without privileges, and so by the gate."""
        self.source = source
        if source == "nobody":
            os.chown(self.folder, NOBODY, NOBODY)
            self.identity = dict(user=NOBODY, group=NOBODY, extra_groups=[])
            self.environment["HOME"] = str(self.folder)

    @property
    def via(self):
        return ["--via", self.source] if self.source in ("uprobes", "gate") else []

    def start(self, command, **options):
        self.children.append(Child(command, self, **{**self.identity, **options}))
        return self.children[-1]

    def start_ready(self, command):
        child = self.start(command)
        child.expect("ready")
        return child

    def memtrace(self, *arguments, **options):
        return self.start([MEMTRACE, *arguments], **options)

    def launch(self, command, *flags, **options):
        return self.memtrace("-o", "dump.json", *self.via, *flags, "--", *command, **options)

    def trace(self, command, *flags, status=0, stdin=None, **options):
        run = self.launch(command, *flags, **options).finish(stdin=stdin)
        assert run.returncode == status, run.report
        return run

    def attach(self, pid, *flags):
        tracer = self.memtrace("-o", "dump.json", *self.via, *flags, "-p", pid)
        tracer.wait_for_tracing()
        return tracer

    def read(self, *arguments, status=0):
        """Runs report or diff."""
        run = self.memtrace(*arguments).finish()
        assert run.returncode == status, run.report
        return run

    def refuse(self, *arguments):
        """Returns the one line that memtrace fails with."""
        run = self.read(*arguments, status=125)
        assert run.output == "" and run.report.count("\n") == 1, run.report
        return run.report

    def dump(self, name="dump.json"):
        return Dump((self.folder / name).read_text())

    def check_dumps(self):
        """Reads back each dump in the folder, unless the test makes up dumps of its own."""
        for path in self.folder.glob("**/*.json*") if self.writes_dumps else ():
            with contextlib.suppress(FileNotFoundError):
                status = path.lstat()
                version = (path, status.st_mtime_ns, status.st_size)
                is_dump = path.name.endswith((".json", ".json.gz")) and path.name[0] != "."
                if is_dump and stat.S_ISREG(status.st_mode) and version not in self.checked_files:
                    content = path.read_bytes()
                    text = gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content
                    if text.startswith(b'{"format":"memtrace",'):
                        assert_reads_back(text)
                    self.checked_files.add(version)

    def run(self, *command):
        subprocess.run([str(part) for part in command], cwd=self.folder, check=True)

    def dismiss(self, child):
        self.children.remove(child)
        with contextlib.suppress(ProcessLookupError):
            child.signal_group(signal.SIGKILL)
        child.wait()
        for stream in (child.stdin, child.stdout, child.stderr):
            if stream:
                stream.close()

    def clean_up(self):
        while self.children:
            self.dismiss(self.children[-1])
