"""A long run lets go of the files and roots that no process uses, and keeps their names."""

import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import fixture, wait_until


def open_files(pid):
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(link))
    return names


def wait_for_release(tracer, part):
    wait_until(lambda: not any(part in name for name in open_files(tracer.pid)))


@pytest.mark.parametrize("flags", [[], ["--watch", "alloc size=1000"]], ids=["plain", "watched"])
def test_deleted_libraries_are_closed_and_keep_their_names(lab, flags):
    run = lab.launch(fixture("hoard", "files", 20, *fixture("plugin-1.so")), *flags)
    run.expect("ready")
    run.step()
    assert any("copy.so" in name for name in open_files(run.pid))
    wait_for_release(run, "copy.so")
    dump = run.finish().dump
    assert dump.total("live_bytes", "first_plugin") == 20 * 1000
    frames = [frame for frame in dump.frames if frame["function"] == "first_plugin"]
    assert all(frame["file"].endswith("plugin.c") and frame["line"] for frame in frames)


def test_a_library_that_comes_back_has_the_same_sites_and_its_probes_again(lab):
    shutil.copy(*fixture("every_call.so"), lab.folder)
    script = (
        "import ctypes, _ctypes, sys\n"
        "print('ready', flush=True)\n"
        "for _ in sys.stdin:\n"
        "    library = ctypes.CDLL('./every_call.so')\n"
        "    library.entry()\n"
        "    _ctypes.dlclose(library._handle)\n"
        "    print('done', flush=True)\n"
    )
    run = lab.launch(["/usr/bin/python3", "-c", script], "--no-scan")
    run.expect("ready")
    figures = []
    for number in (1, 2):
        run.step()
        wait_for_release(run, "every_call.so")
        run.send_signal(signal.SIGUSR1)
        wait_until((lab.folder / f"dump.{number}.json").exists)
        dump = lab.dump(f"dump.{number}.json")
        frames = [frame for frame in dump.frames if "every_call" in (frame["module"] or "")]
        pools = [pool for name, pool in dump.process["pools"].items() if name != "python"]
        figures.append((len(frames), sum(pool["allocations"] for pool in pools)))
    (frames, allocations), second = figures
    assert allocations > 0 and second == (frames, 2 * allocations)


def test_a_dead_container_can_be_unmounted(lab):
    (lab.folder / "root").mkdir()
    script = f"""
        mount -t tmpfs none root && cp {fixture("heap-static")[0]} root/app
        chroot root /app server < /dev/null > /dev/null; echo ready; read -r _
        until umount root 2> /dev/null; do sleep 0.1; done; echo done; read -r _ || true
    """
    run = lab.launch(["unshare", "-m", "sh", "-c", script])
    run.expect("ready")
    run.step()
    dump = run.finish().dump
    (app,) = [process for process in dump.processes if process["comm"] == "app"]
    (twin,) = lab.trace(fixture("heap-static", "server"), stdin=b"").dump.processes

    def holders(process):
        return {site.get("held_by", {}).get("name") for site in process["sites"]} - {None}

    assert holders(app) and holders(app) <= holders(twin)
    assert all(dump.functions(site["stack"])[0] for site in app["sites"])
