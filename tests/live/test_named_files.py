"""Files that a target names are read inside its root, with its user's rights, and within limits."""

import fcntl
import os
import re
import shutil
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from harness import MEMTRACE, status_field
from made_dumps import made_dump, save, site
from test_capabilities import ATTACH, as_user
from test_hostile import sections

# Only DWARF knows of `inner`, and with -gsplit-dwarf only the .dwo file does.
SOURCE = """#include <stdlib.h>
#include <unistd.h>
void *volatile kept;
static inline __attribute__((always_inline)) void inner(void) {
    kept = malloc(1234); /* the marked line */
}
__attribute__((noinline)) void outer(void) { inner(); }
int main(void) {
    char byte;
    outer();
    write(1, "ready\\n", 6);
    while (read(0, &byte, 1) == 1) {
        outer();
        write(1, "done\\n", 5);
    }
}
"""
NOBODY = ("--user", "nobody")
NOT_REGULAR = "is not a regular file"
NO_RIGHTS = "may not be read by the target's user"
TOO_LARGE = "would take too much memory to read"


def build(lab, *flags):
    (lab.folder / "app.c").write_text(SOURCE)
    lab.run("cc", "-g", "-o", "app", "app.c", *flags)


def build_split(lab, *flags):
    build(lab, "-gsplit-dwarf", *flags)
    (dwo,) = lab.folder.glob("*.dwo")
    return dwo


def build_linked(lab, *flags):
    """The DWARF is in a file that .gnu_debuglink names."""
    build(lab, *flags)
    lab.run("objcopy", "--only-keep-debug", "app", "app.dbg")
    lab.run("objcopy", "--strip-debug", "--add-gnu-debuglink=app.dbg", "app")
    return lab.folder / "app.dbg"


def build_shared(lab, *flags):
    """The name `inner` is in a file that .gnu_debugaltlink names, as dwz would leave it."""
    (lab.folder / "app.c").write_text(SOURCE)
    lab.run("cc", "-g", "-dA", "-S", "app.c")
    text = (lab.folder / "app.s").read_text()
    # All such forms now refer to the other file, which is a copy with the same strings.
    strp, strp_alt = r"\.uleb128 0xe\s+# \(DW_FORM_strp\)", ".uleb128 0x1f21"
    (lab.folder / "alt.s").write_text(re.sub(strp, strp_alt, text))
    lab.run("cc", "-o", "app.dwz", "app.s", *flags, f"-Wl,--build-id=0x{'ab' * 20}")
    lab.run("cc", "-o", "app", "alt.s", *flags)
    shared = lab.folder / "app.dwz"
    (lab.folder / "link").write_bytes(bytes(shared) + b"\0" + b"\xab" * 20)
    lab.run("objcopy", "--add-section", ".gnu_debugaltlink=link", "app")
    return shared


each_kind = pytest.mark.parametrize("make", [build_split, build_linked, build_shared])


def trace(lab, *flags, command=("./app",)):
    run = lab.trace(command, *flags, stdin=b"")
    assert run.dump.total("live_bytes", "outer") == 1234
    return run


def has_names(run):
    return bool(run.dump.sites("inner"))


def assert_refused(run, path, reason):
    assert not has_names(run)
    assert run.dump.process["notes"] == [f"names in app are missing: {path} {reason}"]
    assert run.dump.document["notes"] == [], "that would make --fail-on distrust the figures"


@each_kind
def test_only_what_the_targets_user_may_read(lab, make):
    named = make(lab)
    run = trace(lab, *NOBODY)
    assert has_names(run) and run.dump.process["notes"] == []
    named.chmod(0o600)
    assert_refused(trace(lab, *NOBODY), named, NO_RIGHTS)
    assert has_names(trace(lab))


@each_kind
def test_a_fifo_is_not_waited_for(lab, make):
    named = make(lab)
    named.unlink()
    os.mkfifo(named)
    assert_refused(trace(lab), named, NOT_REGULAR)


@each_kind
def test_a_file_of_proc_is_not_regular(lab, make):
    named = make(lab)
    named.unlink()
    named.symlink_to("/proc/version")
    assert_refused(trace(lab), named, NOT_REGULAR)


@each_kind
def test_a_lease_is_not_waited_for(lab, make):
    named = make(lab)
    with open(named, "r+b") as held:
        # The default signal for a broken lease would end the tests.
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        assert_refused(trace(lab), named, "is leased to another process")


@each_kind
@pytest.mark.parametrize("size", [1 << 30, 16 << 30])
def test_a_file_of_holes_is_not_read(lab, make, size):
    named = make(lab)
    os.truncate(named, size)
    assert_refused(trace(lab), named, TOO_LARGE)


def change_section(path, name, size, content=b"", flags=0):
    """Moves a section to the end of the file, where holes make up what `content` lacks."""
    image = bytearray(path.read_bytes())
    header = image.index(
        struct.pack("<QQ", *sections(path)[name]), *struct.unpack_from("<Q", image, 40)
    )
    image += bytes(-len(image) % 8)
    struct.pack_into("<QQQQ", image, header - 16, flags, 0, len(image), size)
    path.write_bytes(image + content)
    os.truncate(path, len(image) + size)


def inflate(path, name):
    """Pads a section with zeros to 256 MiB, and compresses it to a thousandth of that."""
    offset, size = sections(path)[name]
    plain = path.read_bytes()[offset : offset + size].ljust(256 << 20, b"\0")
    content = struct.pack("<IIQQ", 1, 0, len(plain), 1) + zlib.compress(plain)
    change_section(path, name, len(content), content, flags=0x800)


@pytest.mark.parametrize(
    "make, section",
    [(build_split, ".debug_str.dwo"), (build_linked, ".debug_str"), (build, ".debug_str")],
)
def test_a_section_that_inflates_hugely_is_not_read(lab, make, section):
    named = make(lab) or lab.folder / "app"
    inflate(named, section)
    assert_refused(trace(lab), named, TOO_LARGE)


def test_a_table_of_holes_in_a_mapped_file_is_not_read(lab):
    (lab.folder / "extra.c").write_text("int extra;")
    lab.run("cc", "-shared", "-o", "libextra.so", "extra.c")
    build(lab, "-Wl,--no-as-needed", lab.folder / "libextra.so")
    change_section(lab.folder / "libextra.so", ".symtab", 24 << 25)
    target = lab.start_ready(["./app"])
    tracer = lab.attach(target.pid)
    target.step()
    tracer.catch_up()
    assert int(status_field(tracer.pid, "VmHWM")) < 400 << 10
    assert has_names(tracer.finish(signal.SIGINT))


def test_strings_that_run_past_their_section_are_not_read(lab):
    build(lab)
    program = lab.folder / "app"
    offset, size = sections(program)[".debug_str"]
    strings = program.read_bytes()[offset : offset + size]
    cut = strings[: strings.index(b"inner\0") + 3]
    change_section(program, ".debug_str", len(cut), cut)
    dump = trace(lab).dump
    assert dump.functions(dump.sites("outer")[0]["stack"])[:2] == ["outer", "main"]


def test_a_split_file_that_is_cut_short_later_still_gives_names(lab):
    dwo = build_split(lab)
    target = lab.start_ready(["./app"])
    tracer = lab.attach(target.pid)
    target.step()
    tracer.catch_up()
    assert str(dwo) not in Path(f"/proc/{tracer.pid}/maps").read_text()
    os.truncate(dwo, 0)
    target.step()
    assert tracer.finish(signal.SIGINT).dump.total("live_bytes", "inner") == 2 * 1234


def make_jail(lab):
    jail = lab.folder / "jail"
    (jail / "bin").mkdir(parents=True)
    shutil.move(lab.folder / "app", jail / "bin")
    return jail


CHROOT = "exec chroot jail /bin/app"
CONTAINER = "mount --bind jail jail && cd jail && pivot_root . bin/old && exec /bin/app"


def trace_jailed(lab, how=CHROOT):
    (lab.folder / "jail/bin/old").mkdir(exist_ok=True)
    target = lab.start_ready(["unshare", "-m", "sh", "-c", how])
    tracer = lab.attach(target.pid)
    target.step()
    assert tracer.finish(signal.SIGINT).dump.total("live_bytes", "outer") == 1234
    return tracer


@each_kind
@pytest.mark.parametrize("how", [CHROOT, CONTAINER], ids=["chroot", "container"])
def test_debug_files_come_from_inside_the_root_alone(lab, make, how):
    named = make(lab, "-static")
    inside = make_jail(lab) / "bin" / named.name
    assert not has_names(trace_jailed(lab, how))
    for way_out in (named, f"../../{named.name}"):
        inside.symlink_to(way_out)
        assert not has_names(trace_jailed(lab, how))
        inside.unlink()

    if make is build_shared:
        inside = lab.folder / "jail" / named.relative_to("/")
        inside.parent.mkdir(parents=True)
    named.rename(inside)
    assert has_names(trace_jailed(lab, how))


def test_a_container_gets_debug_files_by_build_id_from_outside(lab):
    build(lab)
    jail = make_jail(lab)
    libraries = subprocess.check_output(["ldd", jail / "bin/app"], text=True)
    for library in re.findall(r"(/\S+) \(", libraries):
        (jail / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, jail / library[1:])
    frames = trace_jailed(lab, CONTAINER).dump.frames
    assert any((frame["file"] or "").endswith("libc-start.c") for frame in frames)


def test_a_link_in_memtraces_own_debug_folder_is_followed_there(lab):
    build_shared(lab, "-static", f"-Wl,--build-id=0x{'cd' * 20}")
    by_id = lab.folder / "debug/.build-id/cd" / f"{'cd' * 19}.debug"
    by_id.parent.mkdir(parents=True)
    lab.run("objcopy", "--only-keep-debug", "app", by_id)
    lab.run("objcopy", "--strip-debug", "app")
    make_jail(lab)
    target = lab.start_ready(["sh", "-c", CHROOT])
    script = f"mount --bind debug /usr/lib/debug && exec {MEMTRACE} -o dump.json -p {target.pid}"
    tracer = lab.start(["unshare", "-m", "sh", "-c", script])
    tracer.wait_for_tracing()
    target.step()
    assert has_names(tracer.finish(signal.SIGINT))


def test_a_relative_source_path_stays_inside_the_root(lab):
    build(lab, "-static", f"-fdebug-prefix-map={lab.folder}=.")
    run = trace(lab, *NOBODY)
    assert not run.dump.frames[run.dump.sites("inner")[0]["stack"][0]]["file"].startswith("/")
    assert "the marked line" in run.report
    assert "the marked line" in lab.read("report", "dump.json").output

    make_jail(lab)
    report = trace_jailed(lab).report
    assert "app.c:5" in report and "the marked line" not in report


@pytest.mark.parametrize("path", ["/proc/self/status", "../../proc/self/status", "fifo", "magic"])
def test_source_lines_come_from_plain_files_alone(desk, path):
    os.mkfifo(desk.folder / "fifo")
    (desk.folder / "plain").write_text("Name: a plain file\n")
    (desk.folder / "magic").symlink_to("/proc/self/cwd/plain")
    for name in ("plain", path):
        document = made_dump([site(["f:1"], 100)])
        document["frames"][0]["file"] = name
        output = desk.read("report", save(desk, "dump.json", document)).output
        assert ("| Name:" in output) == (name == "plain")


LOADER = """#include <dlfcn.h>
#include <unistd.h>
int main(void) {
    char byte;
    write(1, "ready\\n", 6);
    while (read(0, &byte, 1) == 1) {
        void *library = dlopen("./libapp.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "outer"))();
        dlclose(library);
        write(1, "done\\n", 5);
    }
}
"""


@pytest.mark.parametrize("mode, is_named", [(0o755, True), (0o700, False)])
def test_an_unloaded_library_is_opened_with_the_users_rights(lab, mode, is_named):
    build(lab, "-shared", "-fPIC")
    (lab.folder / "app").rename(lab.folder / "libapp.so")
    (lab.folder / "loader.c").write_text(LOADER)
    lab.run("cc", "-o", "loader", "loader.c")
    target = lab.start_ready([*as_user(65534), "./loader"])
    tracer = lab.attach(target.pid)
    # memtrace hears of the library only when nothing but its path is left.
    tracer.stop()
    target.step()
    (lab.folder / "libapp.so").chmod(mode)
    tracer.send_signal(signal.SIGCONT)
    tracer.catch_up()
    assert has_names(tracer.finish(signal.SIGINT)) == is_named


CONTENDED_LOADER = """#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
static char page[4096] __attribute__((aligned(4096)));
static void *change_mappings(void *unused) {
    for (unsigned i = 0;; i++)
        mprotect(page, sizeof(page), i % 2 ? PROT_READ : PROT_NONE);
}
int main(void) {
    char byte, path[32];
    pthread_t thread;
    pthread_create(&thread, NULL, change_mappings, NULL);
    write(1, "ready\\n", 6);
    for (int i = 0; read(0, &byte, 1) == 1; i++) {
        sprintf(path, "./lib%d.so", i);
        void *library = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(library, "outer"))();
        dlclose(library);
        write(1, "done\\n", 5);
    }
}
"""


@pytest.mark.kernel
@pytest.mark.native
def test_unloaded_libraries_keep_their_names_while_another_thread_changes_mappings(lab):
    loads = 60
    build(lab, "-shared", "-fPIC")
    for number in range(loads):
        shutil.copy(lab.folder / "app", lab.folder / f"lib{number}.so")
    (lab.folder / "loader.c").write_text(CONTENDED_LOADER)
    lab.run("cc", "-pthread", "-o", "loader", "loader.c")
    target = lab.start_ready(["./loader"])
    tracer = lab.attach(target.pid)
    tracer.stop()
    for _ in range(loads):
        target.step()
    tracer.send_signal(signal.SIGCONT)
    tracer.catch_up()
    named = sum(site["allocations"] for site in tracer.finish(signal.SIGINT).dump.sites("inner"))
    # A thread that is preempted while it holds the lock can outlast the wait.
    assert named >= loads * 3 // 4


def test_a_mapped_file_needs_no_rights_of_the_user(lab):
    build(lab)
    (lab.folder / "app").chmod(0o711)
    assert has_names(trace(lab, *NOBODY))


@pytest.mark.parametrize("closed", [None, "file", "folder"])
def test_capabilities_in_place_of_root_give_no_more_than_the_users_rights(lab, closed):
    named = build_linked(lab)
    hidden = lab.folder / "folder"
    hidden.mkdir(mode=0o700 if closed == "folder" else 0o755)
    named.rename(hidden / "file").chmod(0o600 if closed == "file" else 0o644)
    named.symlink_to("folder/file")
    shutil.copy(MEMTRACE, lab.folder)
    lab.folder.chmod(0o777)
    target = lab.start_ready([*as_user(65533), "./app"])
    tracer = lab.start([*as_user(65534, ATTACH), "./memtrace", "-o", "dump.json", "-p", target.pid])
    tracer.wait_for_tracing()
    target.step()
    tracer.finish(signal.SIGINT)
    if closed:
        assert_refused(tracer, named, NO_RIGHTS)
    else:
        assert has_names(tracer)


def test_a_command_line_is_cut_even_where_an_argument_ends_at_the_limit(lab):
    build(lab)
    filler = "x" * (16384 - len("./app\0"))
    run = trace(lab, command=["./app", filler, "y" * 100000])
    assert run.dump.process["command"] == ["./app", filler, "..."]
