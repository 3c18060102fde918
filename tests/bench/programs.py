"""Real programs, and how much a launcher or an attached tracer slows them once they are warm:

    for program in PROGRAMS:
        costs = compare(bench, program, {
            "dormant": Setup(launcher=[bench.tideline, "env", "--"]),
            "pools": Setup(attach=lambda pid: bench.record(pid, "--level", "pools"))})
        bench.row(f"{program.name}: dormant", costs["dormant"].percent, "%", at_most=2)
        added_per_pair = costs["pools"].added_ns / pairs_per_round(bench, program)

A VM's speed drifts by far more than 2%, so copies of the program take turns at short rounds of the
same work on one core, and each round is set against an untraced copy's in the same turn. Rounds are
timed by the program's CPU clock: probes and preloads run in its threads, a tracer's reader doesn't.
Copies also differ for life, by the pages that they were given, so there are several generations.
costs[CONTROL] is a second untraced copy, and shows what is left of the noise.
"""

import os
import random
import socket
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence

from harness import Failure

CONTROL = "untraced twin"
PYTHON = "/usr/bin/python3"
WARMING_ROUNDS = 5
COUNTED_ROUNDS = 3


@dataclass
class Setup:
    """launcher precedes the command (`env A=B` sets variables); attach(pid) returns a Process."""
    launcher: Sequence = ()
    attach: Optional[Callable] = None


@dataclass
class Cost:
    percent: float
    added_ns: float  # to a round


def descendants(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from descendants(int(child))


class Program:
    """A running copy. Each work() is the same job of about 10 ms."""

    def __init__(self, bench, setup=Setup()):
        argv = self.command(bench)
        self.process = bench.start(["env", "PYTHONHASHSEED=0", "OMP_NUM_THREADS=1",
                                    *setup.launcher, *argv])
        self.prepare()
        self.pid = next(pid for pid in descendants(self.process.pid)
                        if os.path.samefile(f"/proc/{pid}/exe", argv[0]))
        os.sched_setaffinity(self.pid, {max(os.sched_getaffinity(0))})
        self.tracer = setup.attach(self.pid) if setup.attach else None
        for _ in range(WARMING_ROUNDS):
            self.work()

    def prepare(self):
        self.process.until("ready\n")

    def work(self):
        self.process.send()
        self.process.until("ready\n")

    def round_ns(self):
        clock = ~self.pid << 3 | 2  # as clock_getcpuclockid(3) makes it
        start = time.clock_gettime_ns(clock)
        self.work()
        return time.clock_gettime_ns(clock) - start

    def quit(self):
        self.process.wait()

    def stop(self):
        if self.tracer:
            self.tracer.interrupt()
        self.quit()


class Sqlite(Program):
    name = "sqlite3"
    JOB = """
        create table t(id integer primary key, name text, score integer);
        create index by_name on t(name);
        insert into t select value, printf('user-%d', value * 7919 % 1000), value % 97
            from generate_series(1, 4000);
        update t set name = upper(name) || '-x' where score < 30;
        select count(*) from (select name, group_concat(score) from t group by name order by 2);
        drop table t;
        select 'ready';
    """

    def command(self, bench):
        return [bench.tool("sqlite3"), "-batch", "-bail", "-init", os.devnull, ":memory:"]

    def work(self):
        self.process.send(self.JOB.strip() + "\n")
        self.process.until("ready\n")

    prepare = work


class Python(Program):
    name = "python3"
    SCRIPT = """
import json, re, sys
orders = [{"id": i, "note": "lorem ipsum %d " % i * (i % 60), "items": list(range(i % 90))}
          for i in range(300)]
while not print("ready", flush=True) and sys.stdin.readline():
    for order in orders:
        copy = json.loads(json.dumps(order))
        words = sorted(re.findall("[a-z]+", copy["note"].title().lower()))
        index = {item: str(item) for item in copy["items"]}
"""

    def command(self, bench):
        script = bench.folder / f"{self.name}-loop.py"
        script.write_text(self.SCRIPT)
        return [PYTHON, script]


class Torch(Python):
    name = "PyTorch"
    SCRIPT = """
import sys, torch
from torch import nn
torch.manual_seed(0)
net = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 10))
optimizer = torch.optim.SGD(net.parameters(), lr=1e-4, momentum=0.9)
while not print("ready", flush=True) and sys.stdin.readline():
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(torch.randn(32, 64)), torch.randint(10, (32,))).backward()
        optimizer.step()
"""


def resp(*words):
    return "".join([f"*{len(words)}\r\n", *(f"${len(w)}\r\n{w}\r\n" for w in words)]).encode()


class Redis(Program):
    """Debian's build allocates through jemalloc. The client sends 16 commands at a time."""
    name = "redis-server"
    BATCHES = [b"".join(resp("SET", f"k:{key}", "v" * (20 + key % 200)) + resp("GET", f"k:{key}")
                        + resp("LPUSH", "queue", f"{key}") + resp("RPOP", "queue")
                        for key in range(first, first + 4)) for first in range(0, 1600, 4)]

    def command(self, bench):
        self.folder, self.socket = bench.folder, f"{len(bench.processes)}.sock"
        return [bench.tool("redis-server"), "--port", 0, "--dir", self.folder, "--save", "",
                "--unixsocket", self.socket]

    def prepare(self):
        self.process.until("to accept connections")
        # A socket's path is limited to 107 bytes, which a build folder's may pass.
        folder = os.open(self.folder, os.O_PATH)
        self.client = socket.socket(socket.AF_UNIX)
        self.client.connect(f"/proc/self/fd/{folder}/{self.socket}")
        os.close(folder)

    def work(self):
        for batch in self.BATCHES:
            self.client.sendall(batch)
            lines = 0
            while lines < 24:
                reply = self.client.recv(65536)
                if not reply:
                    raise Failure(f"redis-server has gone:\n{self.process.output()}")
                lines += reply.count(b"\n")

    def quit(self):
        self.client.sendall(resp("SHUTDOWN", "NOSAVE"))
        self.process.wait()
        self.client.close()


PROGRAMS = (Sqlite, Python, Redis, Torch)


def generation(bench, program, setups, turns):
    """Each setup's median ratio to an untraced copy, and the time of that copy's median round."""
    copies = {name: program(bench, setup) for name, setup in {None: Setup(), **setups}.items()}
    rounds = {name: [] for name in copies}
    for _ in range(turns):
        for name in random.sample(list(copies), len(copies)):
            rounds[name].append(copies[name].round_ns())
    for copy in copies.values():
        copy.stop()
    ratios = {name: statistics.median(ours / plain for ours, plain in
                                      zip(rounds[name], rounds[None])) for name in setups}
    return ratios, statistics.median(rounds[None])


def compare(bench, program, setups, generations=5, turns=40, control=True):
    """Returns a Cost for each Setup's name. One generation of a few turns does for a large cost."""
    setups = {**setups, CONTROL: Setup()} if control else setups
    ratios, plain_ns = zip(*(generation(bench, program, setups, turns) for _ in range(generations)))
    added = {name: statistics.median(ratio[name] for ratio in ratios) - 1 for name in setups}
    return {name: Cost(100 * share, share * statistics.median(plain_ns))
            for name, share in added.items()}


def pairs_per_round(bench, program):
    """The heap allocations of one round; in a warm program, as many are freed."""
    copy = program(bench)
    copy.tracer = bench.record(copy.pid, "--level", "heap", "--max-overhead", "off")
    for _ in range(COUNTED_ROUNDS):
        copy.work()
    copy.stop()
    pools = bench.report(copy.tracer.capture, "--top", 1)["pools"]
    return sum(pool["allocs"] for pool in pools if pool["name"] == "heap") / COUNTED_ROUNDS
