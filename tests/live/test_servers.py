"""Stock servers and compilers, which use other allocators and other processes."""

import contextlib
import re
import signal
import socket
import subprocess
import time

from harness import ROOT, is_listening, read_line, wait_until

NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr; user root;
events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
       uwsgi_temp_path .; scgi_temp_path .; server { listen unix:%s; return 200 "hello"; } }
"""


def live_section(report):
    return re.split("LIVE (?:NOW|AT EXIT)", report)[1].split("\n\n")[0]


def start_redis(lab, *settings):
    address = ["-s", lab.folder / "socket"]
    # Debian's redis-server is this link. Its package would also start a service.
    (lab.folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
    server = lab.start(
        ["./redis-server", "--port", 0, "--unixsocket", address[1], "--save", "", *settings]
    )
    wait_until(lambda: is_listening(address[1]))
    return server, address


def test_redis_growth_is_named_and_matches_its_own_count(lab):
    server, address = start_redis(lab)

    def used_memory():
        info = subprocess.check_output(["redis-cli", *address, "info", "memory"], text=True)
        return int(re.search(r"used_memory:(\d+)", info)[1])

    before = used_memory()
    tracer = lab.attach(server.pid)
    lab.run("redis-benchmark", *address, *"-q -t set -d 1000 -r 100000000 -n 10000 -c 4".split())
    growth = used_memory() - before
    process = tracer.finish(signal.SIGINT).dump.process

    assert abs(process["heap"]["live_bytes"] - growth) < 0.15 * growth
    assert "jemalloc" in process["allocators"]
    assert (process["findings"], process["dropped_events"]) == ([], 0)
    first_entry = "\n".join(live_section(tracer.report).splitlines()[2:4])
    assert re.match(r" *\S+ MiB  _sdsnewlen", first_entry) and "StringObject" in first_entry


def test_redis_at_maxmemory_is_not_growing(lab):
    server, address = start_redis(lab, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
    load = ["redis-benchmark", *address, *"-q -t set -d 1000 -r 100000000 -c 4".split()]
    lab.run(*load, "-P", 32, "-n", 150000)
    lab.start([*load, "-l"], stdout=subprocess.DEVNULL)
    for flags in ([], ["--sample=64K"]):
        run = lab.attach(server.pid, "-d", "2s", "--fail-on", "growth=5M", *flags).finish()
        assert run.dump.process["heap"]["live_bytes"] > 5 << 20
        assert run.returncode == 0 and "GROWING 0 B   STEADY" in run.report, run.report
        assert "its blocks replace older ones" in run.report


def test_a_hash_aggregate_of_postgresql_is_growing(lab):
    (programs,) = (ROOT / "build/postgresql/usr/lib/postgresql").glob("*/bin")
    lab.use("nobody")
    initdb = lab.start([programs / "initdb", "--no-sync", "--no-locale", "data"]).finish()
    assert initdb.returncode == 0, initdb.report
    backend = lab.start(
        [programs / "postgres", "--single", "-D", "data", "--work_mem=4GB", "--jit=off", "postgres"]
    )
    while "stand-alone backend" not in read_line(backend.stdout):
        continue
    lab.source, lab.identity = "auto", {}
    tracer = lab.attach(backend.pid, "-d", "2s", "--fail-on", "growth=10M")
    rows = "(select generate_series(1, 100000000) as n) as numbers"
    backend.stdin.write(b"set enable_sort = off\n")
    backend.stdin.write(f"select n, count(*) from {rows} group by n offset 100000000\n".encode())
    report = tracer.finish().report
    assert tracer.returncode == 23 and "gained by growing sites" in report, report
    assert re.search("Hash|hash", report.split("\nGROWING  ")[1].split("\n\n")[0]), report


def test_the_compiler_behind_gxx(lab):
    source = ROOT / "scripts/bench/inputs/templates.cc"
    run = lab.trace(["g++", "-O2", "-c", source], "--follow")
    (compiler,) = [process for process in run.dump.processes if process["comm"] == "cc1plus"]
    assert compiler["heap"]["peak_bytes"] > 2 << 20 and compiler["mapped"]["peak_bytes"] > 30 << 20
    assert "cc1plus" in live_section(run.report).splitlines()[0] and "MAPPED" in run.report
    assert run.dump.findings == [] and "0 stacks cut" in run.report


def test_nginx_with_two_workers(lab):
    path = lab.folder / "socket"
    (lab.folder / "nginx.conf").write_text(NGINX % path)
    run = lab.launch(
        [ROOT / "build/nginx/usr/sbin/nginx", "-e", "stderr", "-p", lab.folder, "-c", "nginx.conf"],
        "--follow",
    )
    master = run.wait_for_tracing()
    wait_until(lambda: len(open(f"/proc/{master}/task/{master}/children").read().split()) == 2)
    for _ in range(20):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert client.makefile().read().endswith("hello")
    dump = run.finish(signal.SIGTERM).dump
    assert [process["parent_pid"] == master for process in dump.processes] == [False, True, True]
    assert dump.total("allocations", "ngx_event_accept") >= 20
    assert (
        dump.findings == [] and "0 stacks cut" in run.report and "ngx_" in live_section(run.report)
    )


def test_attaching_to_the_master_of_nginx_finds_a_workers_growth(lab):
    """Each client that sends half a request makes a worker keep a buffer."""
    path = lab.folder / "socket"
    settings = NGINX.replace("access_log off;", "access_log off; client_header_buffer_size 64k;")
    (lab.folder / "nginx.conf").write_text(settings % path)
    master = lab.start(
        [ROOT / "build/nginx/usr/sbin/nginx", "-e", "stderr", "-p", lab.folder, "-c", "nginx.conf"]
    )
    wait_until(lambda: len(master.children()) == 2)
    tracer = lab.attach(master.pid, "-d", "1.5s", "--fail-on", "growth=1M")
    with contextlib.ExitStack() as clients:
        while tracer.poll() is None:
            client = clients.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(path))
            client.sendall(b"GET / HTTP/1.0\r\nCookie: " + 30000 * b"x")
            time.sleep(0.02)
    report = tracer.finish().report
    assert tracer.returncode == 23 and "in 2 workers of nginx" in report, report
    assert "ngx_" in "".join(report.split("\nGROWING  ")[1].splitlines()[1:3])
