"""A workload that does little but allocate. Each line of input is a depth and a count of rounds."""

import sys
import time


class Point:
    def __init__(self, number: int) -> None:
        self.name = str(number)
        self.pair = [number, number + 1]


def churn(rounds: int) -> None:
    recent: dict[int, Point] = {}
    for number in range(rounds):
        recent[number % 1000] = Point(number)


def descend(depth: int, rounds: int) -> None:
    if depth:
        descend(depth - 1, rounds)
    else:
        churn(rounds)


for request in sys.stdin:
    depth, rounds = map(int, request.split())
    start = time.perf_counter_ns()
    descend(depth, rounds)
    print("=", (time.perf_counter_ns() - start) / rounds, flush=True)
