"""Each frame names the code that was there at the call."""

import http.server
import os
import shutil
import signal
import threading

import pytest
from harness import FIXTURES, fixture, read_line, wait_until

pytestmark = pytest.mark.sources

PLUGINS = [FIXTURES / "plugin-1.so", FIXTURES / "plugin-2.so"]


def assert_plugins_told_apart(dump, rounds=1):
    for name, size in (("first_plugin", 1000), ("second_plugin", 2000)):
        assert dump.total("live_bytes", name) == rounds * 5 * size
        for site in dump.sites(name):
            assert site["stack_complete"] and dump.functions(site["stack"])[1:3] == ["entry", "use"]


def test_a_library_replaced_at_the_same_address(lab, links):
    run = lab.trace(fixture("host", "in_turn", *PLUGINS * 3))
    assert len(set(run.output.splitlines()[1:])) == 1
    assert_plugins_told_apart(run.dump, rounds=3)


@pytest.mark.kernel
def test_libraries_that_are_gone_before_memtrace_looks(lab):
    target = lab.start_ready(fixture("host", "in_turn", *PLUGINS * 3))
    tracer = lab.attach(target.pid)
    tracer.stop()
    target.stdin.write(b"\n")
    assert len({read_line(target.stdout) for _ in range(6)}) == 1
    tracer.send_signal(signal.SIGCONT)
    assert_plugins_told_apart(tracer.finish(signal.SIGINT).dump, rounds=3)


def test_a_library_upgraded_and_then_deleted_on_disk(lab):
    run = lab.launch(fixture("host", "reloads", "./plugin.so"))
    run.expect("ready")
    for plugin in PLUGINS:
        shutil.copy(plugin, lab.folder / "new")
        os.rename(lab.folder / "new", lab.folder / "plugin.so")
        run.stdin.write(b"\n")
        read_line(run.stdout)
    os.unlink(lab.folder / "plugin.so")
    assert_plugins_told_apart(run.finish().dump)


def test_a_library_overwritten_in_place_gets_no_wrong_names(lab):
    shutil.copy(PLUGINS[0], lab.folder / "plugin.so")
    run = lab.launch(fixture("host", "in_turn", "./plugin.so"))
    run.expect("ready")
    run.stdin.write(b"\n")
    read_line(run.stdout)
    (pid,) = run.children()
    wait_until(lambda: "plugin.so" not in open(f"/proc/{pid}/maps").read())
    shutil.copyfile(PLUGINS[1], lab.folder / "plugin.so")
    dump = run.finish().dump
    assert {f["function"] for f in dump.frames if f["module"].endswith("plugin.so")} == {None}


def test_a_library_loaded_by_musl(lab):
    dump = lab.trace(fixture("host-musl", "in_turn", FIXTURES / "plugin-musl.so")).dump
    assert (dump.total("live_bytes", "first_plugin"), dump.findings) == (5000, [])


@pytest.fixture
def debuginfod(lab):
    """A server on loopback that has the debug file of a stripped `./bare`."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write((FIXTURES / "heap").read_bytes())

    lab.run("strip", "-o", "bare", FIXTURES / "heap")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        lab.environment.update(
            DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
            DEBUGINFOD_CACHE_PATH=str(lab.folder / "cache"),
            no_proxy="127.0.0.1",
        )
        yield requests
        server.shutdown()


def test_debuginfod_only_on_request(lab, debuginfod):
    assert lab.trace(["./bare", "spike"]).dump.sites("spike") == debuginfod == []
    dump = lab.trace(["./bare", "spike"], "--debuginfod").dump
    assert dump.total("live_bytes", line=("heap.c", "late")) == 2000000
