"""Timing whole processes and calls."""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

# A small process starts the command, because a child's peak memory begins at its parent's.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(json.dumps([time.perf_counter() - start, usage.ru_maxrss / 1000, status == 0]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    succeeded: bool


def process(*command, budget=3.0, writes=None):
    """The median of up to five runs; no further run starts once `budget` seconds are spent.

    The file `writes` is removed before each run, because replacing one makes the file system flush the new data.
    """
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | {"CI": "true"}
    runs = []
    while len(runs) < 5 and sum(run.seconds for run in runs) < budget:
        if writes:
            writes.unlink(missing_ok=True)
        launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
        runs.append(Cost(*json.loads(subprocess.run(launch, capture_output=True, env=environment).stdout)))
    return sorted(runs)[len(runs) // 2]


def calls(functions, seconds=0.5, rounds=3):
    """The median time of each function. They take turns, so that a drift in the machine's speed hits all alike."""
    times = {name: [] for name in functions}
    for _ in range(rounds):
        for name, function in functions.items():
            time.sleep(0.05)  # until the threads of the one before stop spinning
            function()
            stop = time.perf_counter() + seconds / rounds
            while True:
                start = time.perf_counter()
                function()
                times[name].append(time.perf_counter() - start)
                if start + times[name][-1] > stop:
                    break
    return {name: statistics.median(found) for name, found in times.items()}


def geometric_mean(numbers):
    return math.exp(statistics.fmean(map(math.log, numbers)))


def table(headings, rows):
    """In Markdown."""
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
