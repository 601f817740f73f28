"""Clients of a memtrace that listens."""

import http.client
import json
import re
import socket

from harness import PATIENCE, read_line

TOKEN = "0123456789abcdef-token"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Server:
    """At a port on loopback, or at a socket's path."""

    def __init__(self, place, token=TOKEN):
        self.place, self.token = place, token

    @classmethod
    def announced_by(cls, tracer):
        line = read_line(tracer.stderr)
        found = re.search(r"listening on http://127.0.0.1:(\d+)/(?:\?token=(\w+))?", line)
        assert found, line
        return cls(int(found[1]), found[2] or TOKEN)

    def url(self, path):
        return f"http://127.0.0.1:{self.place}{path}?token={self.token}"

    def connect(self):
        is_tcp = isinstance(self.place, int)
        client = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
        client.settimeout(PATIENCE)
        client.connect(("127.0.0.1", self.place) if is_tcp else str(self.place))
        return client

    def request(self, path, method="GET", headers=None, body=None):
        connection = http.client.HTTPConnection("memtrace")
        connection.sock = self.connect()
        bearer = {"Authorization": f"Bearer {self.token}"}
        connection.request(method, path, body, bearer if headers is None else headers)
        return connection.getresponse()

    def get(self, path):
        response = self.request(path)
        assert response.status == 200
        return response.read()

    def events(self):
        for line in self.request("/events"):
            if line.startswith(b"event: "):
                name = line[7:-1].decode()
            elif line.startswith(b"data: "):
                yield name, json.loads(line[6:])


def serve(lab, *target, place="127.0.0.1:0"):
    lab.environment["MEMTRACE_TOKEN"] = TOKEN
    tracer = lab.memtrace("-o", "dump.json", "--listen", place, *target)
    server = Server.announced_by(tracer)
    tracer.wait_for_tracing()
    server.tracer = tracer
    return server


def start_daemon(host, port):
    daemon = host.daemon("-i", "100ms", "--window", "1s", "--listen", f"127.0.0.1:{port}")
    token = (host.folder / "dumps/token").read_text().strip()
    assert token not in daemon.log
    return daemon, Server(port, token)
