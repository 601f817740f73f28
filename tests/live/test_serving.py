"""--listen: its routes, its stream, and who may use them."""

import collections
import contextlib
import http.client
import json
import os
import re
import signal
import socket
import stat
import subprocess
import time
import urllib.request

import pytest
from harness import MEMTRACE, PATIENCE, ROOT, Dump, fixture, read_line, wait_until
from pprof_times import time_and_duration
from serving import TOKEN, Server, free_port, serve, start_daemon

LEAK = ("citizen.c", "session")
PROMETHEUS = ROOT / "build/prometheus/usr/bin"
ROUTES = ("/", "/dump", "/metrics", "/debug/pprof/heap", "/events", "/page-data", "/page-end")


@pytest.fixture
def server(lab):
    server = serve(lab, "--", *fixture("citizen", "leaks", 1000))
    wait_until(lambda: Dump(server.get("/dump")).sites(line=LEAK))
    return server


def check_metrics(text):
    subprocess.run([PROMETHEUS / "promtool", "check", "metrics"], input=text, check=True)
    return text.decode()


def test_nothing_listens_by_default(lab):
    target = lab.start_ready(fixture("citizen", "ordinary", 1))
    folder = f"/proc/{lab.attach(target.pid).pid}/fd"
    assert not [each for each in os.scandir(folder) if "socket:" in os.readlink(each)]


def test_tcp_needs_the_token_and_routes_only_read(server):
    for path in (*ROUTES, "/absent"):
        for headers in ({}, {"Authorization": "Bearer " + "x" * len(TOKEN)}):
            assert server.request(path, headers=headers).status == 401
        assert server.request(f"{path}?token={TOKEN[:-1]}", headers={}).status == 401
    for method in ("POST", "PUT", "DELETE"):
        assert server.request("/dump", method).status == 405
    assert server.request("/../../etc/passwd").status == 404
    assert server.request("/dump", "HEAD").status == 200
    assert urllib.request.urlopen(server.url("/dump")).status == 200


def test_a_fresh_token_is_printed_and_a_given_one_stays_from_the_command(lab):
    tracer = lab.launch(["cat"], "--listen", "127.0.0.1:0")
    server = Server.announced_by(tracer)
    assert len(server.token) == 32 and server.get("/dump")
    assert TOKEN not in serve(lab, "--", "env").tracer.finish().output


@pytest.mark.parametrize("form", ["{}", "{}\r\n", "\ufeff{}\n", "  {} \n\n"])
def test_a_token_file_works_as_people_save_it(lab, form):
    (lab.folder / "token").write_text(form.format(TOKEN))
    tracer = lab.launch(["cat"], "--listen", "127.0.0.1:0", "--token-file", "token")
    assert Server.announced_by(tracer).get("/metrics")


def test_a_socket_is_for_its_owner_and_is_removed(lab):
    path = lab.folder / "live.sock"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    lab.environment.update(SUDO_UID="1234", SUDO_GID="1234")
    tracer = lab.launch(["cat"], "--listen", path, umask=0)
    assert "listening" in read_line(tracer.stderr)
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (0o600, 1234)
    assert Server(path).request("/dump", headers={}).status == 200
    stranger = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./memtrace"]
    lab.run("cp", MEMTRACE, "memtrace")
    assert "for its owner alone" in lab.start([*stranger, "top", "--connect", path]).finish().report
    assert "something is there already" in lab.refuse("--listen", path, "--", "true")
    assert tracer.finish().returncode == 0 and not path.exists()


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--listen", "8080"], "is no address"),
        (["--listen", "127.0.0.1:99999"], "is no address"),
        (["--listen", "no/such/socket"], "create its folder"),
        (["--listen", "./short"], "something is there already"),
        (["--listen", ":0", "--token-file", "short"], "16 to 256 letters"),
        (["--listen", ":0", "--token-file", "absent"], "cannot read absent"),
        (["--token-file", "short"], "add --listen"),
    ],
)
def test_bad_addresses_and_tokens(lab, flags, cause):
    (lab.folder / "short").write_text("secret")
    assert cause in lab.refuse(*flags, "--", "touch", "ran")
    assert (lab.folder / "short").read_text() == "secret" and not (lab.folder / "ran").exists()


def test_requests_connections_and_idle_time_are_capped(server):
    with contextlib.suppress(ConnectionError):
        assert server.request("/dump", headers={"X-Long": "x" * 40000}).status == 431
    descriptors = f"/proc/{server.tracer.pid}/fd"
    level = len(os.listdir(descriptors))
    idle = [server.connect() for _ in range(100)]
    time.sleep(0.5)
    assert len(os.listdir(descriptors)) <= level + 64
    assert idle[0].recv(1) == b""
    for client in idle:
        client.close()
    streams = [server.request("/events") for _ in range(17)]
    assert [stream.status for stream in streams] == [200] * 16 + [503]
    assert server.get("/metrics")


def test_the_stream_sends_each_thing_once_and_then_what_changed(lab):
    server = serve(lab, "--", *fixture("citizen", "leaks", 1000))
    events = server.events()
    assert next(events) == ("hello", {"format": "memtrace-stream", "version": 1})
    defined, updates = collections.defaultdict(list), []
    for name, data in events:
        if name == "update":
            updates.append(data)
            if len(updates) == 5:
                server.tracer.stdin.close()
        elif name != "end":
            assert data.pop("id") == len(defined[name]) and data not in defined[name]
            defined[name].append(data)
    assert name == "end" and server.tracer.wait() == 0

    def function_of(site):
        frame = defined["frame"][defined["stack"][site["stack"]]["frames"][0]]
        return defined["string"][frame["function"]]["text"]

    sums = collections.Counter()
    for site in (s for update in updates for each in update["processes"] for s in each["sites"]):
        assert site["new_allocations"] or site["new_frees"] or site["scan"]
        sums[function_of(site), "allocations"] += site["new_allocations"]
        sums[function_of(site), "frees"] += site["new_frees"]
    for function in ("forget_session", "fill_cache"):
        for key in ("allocations", "frees"):
            assert sums[function, key] == lab.dump().total(key, function)


def test_the_stream_has_figures_for_each_frame(lab):
    server = serve(lab, "--", *fixture("citizen", "ticks"))
    for name, data in server.events():
        sites = [s for each in data.get("processes", []) for s in each["sites"]]
        if rates := [
            (s["allocations_per_frame"], s["frees_per_frame"])
            for s in sites
            if "allocations_per_frame" in s
        ]:
            break
    assert rates == [(3, 3)]


def test_a_stuck_client_delays_nobody(lab):
    server = serve(lab, "--", *fixture("citizen", "busy"))
    stuck = []
    for path in ("/events", "/", "/dump") * 3:
        stuck.append(server.connect())
        stuck[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stuck[-1].sendall(f"GET {path}?token={TOKEN} HTTP/1.1\r\nHost: x\r\n\r\n".encode() * 99)
    updates = (data for name, data in server.events() if name == "update")
    counts = [next(updates)["processes"][0]["heap"]["allocations"] for _ in range(6)]
    assert counts == sorted(set(counts))
    assert server.tracer.finish(signal.SIGTERM).dump.process["dropped_events"] == 0


def test_metrics_are_valid_whatever_the_names_and_bounded(lab):
    name = lab.folder / os.fsdecode(b'a"\\\n\xff\x1b')
    lab.run("cp", fixture("citizen")[0], name)
    lab.environment["MEMTRACE_TOKEN"] = TOKEN
    tracer = lab.launch([name, "ordinary", 60], "--listen", ":0", "--follow")
    server = Server.announced_by(tracer)
    wait_until(lambda: b"memtrace_traced_processes 60" in server.get("/metrics"))
    assert check_metrics(server.get("/metrics")).count("\nmemtrace_heap_live_bytes{") == 50


def test_pprof_reads_the_url(lab, server):
    command = ["go", "tool", "pprof", "-top", "-lines", server.url("/debug/pprof/heap")]
    lab.environment["PPROF_TMPDIR"] = str(lab.folder)
    assert "forget_session" in lab.start(command).finish().output.split("cum%")[1].split("\n")[1]


def test_each_pprof_scrape_has_its_own_time_and_no_duration(server):
    def scrape():
        return time_and_duration(server.get("/debug/pprof/heap"))

    for _ in range(2):
        before = time.time_ns()
        # An answer is kept for a moment, for other clients.
        wait_until(lambda: scrape()[0] >= before)
        taken, duration = scrape()
        assert before <= taken <= time.time_ns() and duration == 0


def test_prometheus_scrapes_the_daemon(lab, host):
    host.start_ready(fixture("citizen", "leaks", 30000))
    port, own_port = free_port(), free_port()
    daemon, server = start_daemon(host, port)
    check_metrics(server.get("/metrics"))
    example = (ROOT / "docs/examples/prometheus.yml").read_text()
    for old, new in {
        "/etc/prometheus/memtrace-token": f"{host.folder}/dumps/token",
        '"web-1:9750", "web-2:9750"': f'"127.0.0.1:{port}"',
        "15s": "1s",
    }.items():
        assert old in example
        example = example.replace(old, new)
    (lab.folder / "prometheus.yml").write_text(example)
    flags = ["--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{own_port}"]
    lab.start([PROMETHEUS / "prometheus", *flags, "--storage.tsdb.path=data"], stderr=None)

    def suspects():
        query = "api/v1/query?query=memtrace_suspect_growth_bytes_per_second"
        with contextlib.suppress(OSError):
            answer = json.load(urllib.request.urlopen(f"http://127.0.0.1:{own_port}/{query}"))
            return answer["data"]["result"]

    wait_until(suspects)
    labels = suspects()[0]["metric"]
    assert labels["comm"] == "leaker" and labels["site"].startswith("forget_session")
    assert "memtrace_cases_total 1" in check_metrics(server.get("/metrics"))
    assert Dump(server.get("/dump")).sites(line=LEAK)


def test_top_connects_before_the_tracer_and_resumes_after_it(lab, terminal):
    terminal.press(
        f"stty -g > modes; {MEMTRACE} top --refresh 250ms --connect ./live.sock", "Enter"
    )
    terminal.expect("waiting for ./live.sock: nothing listens there yet")
    for command, function in [
        (fixture("citizen", "leaks", 1000), "↑forget_session"),
        (fixture("citizen", "ordinary", 1), "fill_cache"),
    ]:
        tracer = lab.launch(command, "--listen", "./live.sock")
        terminal.expect(rf"{command[1]} {command[2]}$")
        terminal.expect(function)
        tracer.finish(signal.SIGTERM)
        terminal.expect("waiting for ./live.sock: its run has ended")
    terminal.press("q")
    terminal.expect_restored(0)


def test_a_connected_top_shows_the_figures_of_the_dump(lab):
    target = lab.start_ready(fixture("service", "serve"))
    server = serve(lab, "-p", target.pid)
    top = lab.memtrace("top", "--refresh", "250ms", "--connect", server.url("/"))
    assert "connected" in read_line(top.stderr)
    target.stdin.write(b"\n")
    assert server.tracer.wait(PATIENCE) == 0
    assert "its run has ended" in read_line(top.stderr)
    rows = [line.split() for line in top.finish(signal.SIGINT).output.splitlines()]
    last = [row for row in rows if "log_request" in " ".join(row)][-1]
    assert (last[0], last[2]) == ("39.1K", "400") and top.returncode == 0


def test_connecting_fails_clearly(lab, server):
    place = f"127.0.0.1:{server.place}"
    del lab.environment["MEMTRACE_TOKEN"]
    assert "needs a token" in lab.refuse("top", "--connect", place)
    assert "refuses this token" in lab.refuse("top", "--connect", server.url("/") + "x")
    assert "only watches" in lab.refuse("top", "--connect", place, "-p", 1)
    assert lab.read("top", "--connect", "./absent", "-d", "300ms", status=125)


def test_resident_memory_reaches_the_metrics_and_a_connected_top(lab):
    server = serve(lab, "-p", lab.start_ready(fixture("shared_growth", "maps")).pid)
    top = lab.memtrace("top", "--refresh", "250ms", "--connect", server.url("/"))
    while (line := read_line(top.stdout)) and not line.startswith("   start"):
        pass
    assert read_line(top.stdout).startswith("  latest")

    wait_until(lambda: re.search(rb'part="shared"} [1-9]', server.get("/metrics")))
    metrics = check_metrics(server.get("/metrics"))
    assert re.search(r"^memtrace_shared_live_bytes{.*} [1-9]", metrics, re.M)
    assert re.search(r"^memtrace_unexplained_growth_bytes{.*} 0", metrics, re.M)
    assert {"stacks", "mapped", "shared", "files"} < set(re.findall(r'part="(\w+)"', metrics))


def test_after_the_end_a_kept_connection_is_refused_and_a_page_is_told_twice(lab):
    server = serve(lab, "-d", "1s", "--", "cat")
    kept = http.client.HTTPConnection("127.0.0.1", server.place, timeout=PATIENCE)
    kept.request("GET", f"/metrics?token={TOKEN}")
    assert kept.getresponse().read()
    page = server.request("/page-end")
    events = (line.split()[1] for line in page if line.startswith(b"event:"))
    assert [next(events) for _ in range(3)] == [b"halt", b"end", b"figures"]

    kept.request("GET", f"/metrics?token={TOKEN}")
    assert kept.getresponse().status == 503
    assert server.tracer.finish().returncode == 0 and list(events) == [b"end", b"figures"]
