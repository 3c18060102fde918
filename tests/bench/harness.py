"""What benchmarks share. To add one, write bench_NAME.py with a function like this:

    def run(bench):
        ours = bench.time([bench.tideline, "report", capture])
        theirs = bench.time([bench.tool("heaptrack_print"), profile])
        bench.row("report", ours, "s", peer=("heaptrack", theirs), ratio_at_most=0.5)
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

TIME_LIMIT_S = 300
# Without these, tideline behaves the same whether or not the benchmarks run under sudo.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("SUDO_")}


class Failure(Exception):
    """The benchmark could not be measured."""


def print_row(what, figure, peer, ratio, target):
    print(f"  {what:<44}{figure:>13}{peer:>26}{ratio:>8}  {target}".rstrip(), flush=True)


def shown(value, unit=""):
    return f"{value:{',.0f' if abs(value) >= 100 else '.3g'}} {unit}".rstrip()


class Process:
    """A program in the background. Its output, both streams, goes to a file."""

    def __init__(self, argv, log):
        self.name = Path(argv[0]).name
        self.log = log
        self.searched = 0
        with log.open("ab") as output:
            self.popen = subprocess.Popen([str(word) for word in argv], stdin=subprocess.PIPE,
                                          stdout=output, stderr=output, bufsize=0,
                                          env=ENVIRONMENT)
        self.pid = self.popen.pid

    def output(self):
        return self.log.read_text(errors="replace")

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())

    def until(self, text):
        """Waits for text, and returns what was printed between the last such wait and it."""
        deadline = time.monotonic() + TIME_LIMIT_S
        while True:
            ended = self.popen.poll() is not None
            before, found, _ = self.output()[self.searched:].partition(text)
            if found:
                self.searched += len(before + found)
                return before
            if ended or time.monotonic() > deadline:
                raise Failure(f"{self.name} never printed {text!r}:\n{self.output()}")
            time.sleep(0.002)

    def wait(self):
        """Closes its input, waits, and expects status 0."""
        self.popen.stdin.close()
        if self.popen.wait() != 0:
            raise Failure(f"{self.name} ended with {self.popen.returncode}:\n{self.output()}")

    def interrupt(self):
        self.popen.send_signal(signal.SIGINT)
        self.wait()


class Bench:
    """One benchmark's surroundings. Its processes and its folder go when it ends."""

    def __init__(self, build):
        self.build = build
        self.tideline = build / "tideline"
        self.folder = Path(tempfile.mkdtemp(prefix="bench-", dir=build))
        self.processes = []
        self.missed = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.popen.kill()
            process.popen.wait()
        shutil.rmtree(self.folder)

    def tool(self, name):
        path = shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
        if not path:
            raise Failure(f"{name} is not installed: run `make setup setup-bench`")
        return path

    def run(self, argv, stdout=subprocess.PIPE):
        """Runs a program to its end, expects status 0, and returns its standard output."""
        done = subprocess.run([str(word) for word in argv], stdin=subprocess.DEVNULL,
                              stdout=stdout, stderr=subprocess.PIPE, text=True, env=ENVIRONMENT)
        if done.returncode != 0:
            raise Failure(f"{argv[0]} ended with {done.returncode}:\n{done.stderr}")
        return done.stdout

    def time(self, argv, repeats=3):
        """The median of a program's wall times, in seconds."""
        return statistics.median(self.seconds(lambda: self.run(argv, subprocess.DEVNULL))
                                 for _ in range(repeats))

    def peak_mib(self, argv):
        """A program's peak resident memory."""
        kib = self.folder / "peak"
        self.run([self.tool("time"), "-f", "%M", "-o", kib, *argv], subprocess.DEVNULL)
        return int(kib.read_text()) / 1024

    @staticmethod
    def seconds(action):
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    def start(self, argv):
        self.processes.append(Process(argv, self.folder / f"{len(self.processes)}.log"))
        return self.processes[-1]

    def private_allocators(self):
        """A launcher for bpftrace's target: even with -p, it probes every user of a library."""
        for name in ("libc.so.6", "libjemalloc.so.2"):
            if not (self.folder / name).exists():
                shutil.copy(self.run(["cc", f"-print-file-name={name}"]).strip(), self.folder)
        return ["env", f"LD_LIBRARY_PATH={self.folder}"]

    def record(self, pid, *options):
        """Attaches `tideline record` and returns it, with a .capture, once its probes are live."""
        capture = self.folder / f"{len(self.processes)}.tide"
        tracer = self.start([self.tideline, "record", "-o", capture, *options, "-p", pid])
        tracer.capture = capture
        tracer.until("tideline: tracing")
        return tracer

    def report(self, capture, *options):
        return json.loads(self.run([self.tideline, "report", capture, "--json", *options]))

    def row(self, what, value, unit="", *, peer=None, at_most=None, at_least=None,
            ratio_at_most=None, ratio_at_least=None):
        """Prints a figure. peer is (name, value); the ratio is ours over the peer's."""
        ratio = value / peer[1] if peer else None
        targets, met = [], True
        for subject, figure, suffix, most, least in (
                ("", value, unit, at_most, at_least),
                ("ratio ", ratio, "", ratio_at_most, ratio_at_least)):
            if most is not None:
                targets.append(f"{subject}<= {shown(most, suffix)}")
                met &= figure <= most
            if least is not None:
                targets.append(f"{subject}>= {shown(least, suffix)}")
                met &= figure >= least
        if not met:
            self.missed.append(what)
            targets.append("MISSED")
        print_row(what, shown(value, unit), f"{peer[0]} {shown(peer[1], unit)}" if peer else "",
                  shown(ratio) if peer else "", ", ".join(targets))
