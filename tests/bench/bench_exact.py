"""Exact heap tracing of real programs: time added to a malloc/free pair, and the capture's size."""

from bench_heap import start_bpftrace
from programs import PROGRAMS, Setup, compare, pairs_per_round

EVENT_BYTES = 6


def size_row(bench, what, capture):
    events = bench.report(capture, "--top", 1)["events"]
    bench.row(what, capture.stat().st_size / events, "B", at_most=EVENT_BYTES)


def measure(bench, program):
    pairs = pairs_per_round(bench, program)
    tracers = []

    def record(pid):
        tracers.append(bench.record(pid, "--level", "heap", "--max-overhead", "off"))
        return tracers[-1]

    # One at a time: probes on the same instruction would pay for each other.
    def pair_us(setup, turns):
        costs = compare(bench, program, {"": setup}, generations=1, turns=turns, control=False)
        return costs[""].added_ns / pairs / 1000

    ours = pair_us(Setup(attach=record), 15)
    bpftrace = pair_us(Setup(bench.private_allocators(), lambda pid: start_bpftrace(bench, pid)), 5)
    heaptrack = pair_us(Setup([bench.tool("heaptrack"), "-o", bench.folder / "profile"]), 15)
    bench.row(f"{program.name}: added to a pair", ours, "us", peer=("bpftrace", bpftrace))
    bench.row("  the same, against a tool in the process", ours, "us",
              peer=("heaptrack", heaptrack))
    size_row(bench, "  capture size for each event", tracers[0].capture)


def many_threads(bench):
    """Nothing here can be predicted: not the thread, the address, the size or the time."""
    workload = bench.start([bench.build / "tests/workloads/random_heap", 16, 200_000, 500_000])
    workload.until("ready\n")
    tracer = bench.record(workload.pid, "--max-overhead", "off")
    for _ in range(2):
        workload.send()
        workload.until("ready\n")
    tracer.interrupt()
    size_row(bench, "16 threads at random: size for each event", tracer.capture)


def run(bench):
    for program in PROGRAMS:
        measure(bench, program)
    many_threads(bench)
