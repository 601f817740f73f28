"""What a web service does for a request. Each line of input is a count of requests."""

import email.parser
import json
import sys
import time
import urllib.parse

HEADERS = "".join(f"X-Header-{number}: value {number}\r\n" for number in range(12))
BODY = json.dumps([{"id": number, "name": f"item {number}"} for number in range(50)])


def handle() -> str:
    headers = email.parser.Parser().parsestr(HEADERS)
    query = urllib.parse.parse_qs("user=ann&sort=name&page=2")
    rows = sorted(json.loads(BODY), key=lambda row: str(row[query["sort"][0]]))
    return json.dumps({"rows": rows, "seen": headers.items()})


for request in sys.stdin:
    start = time.perf_counter_ns()
    for _ in range(int(request)):
        handle()
    print("=", (time.perf_counter_ns() - start) / int(request), flush=True)
