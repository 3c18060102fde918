"""What the sampler adds to a malloc/free pair and to real programs, dormant and with a tracer."""

import statistics

from bench_heap import one_round, pair_ns, start_bpftrace
from programs import CONTROL, PROGRAMS, Setup, compare

PERIOD = "512k"
TURNS = 15


def under_sampler(bench, period):
    return [bench.tideline, "env", "--sample", period, "--"]


def start_pairs(bench, launcher=(), seconds=0.05):
    workload = bench.start([*launcher, bench.build / "tests/workloads/malloc_pairs", 1, seconds])
    workload.until("ready\n")
    return workload


def synthetic(bench):
    """The copies take turns, as the machine's speed drifts by more than the sampler costs."""
    copies = {"alone": start_pairs(bench),
              "dormant": start_pairs(bench, under_sampler(bench, PERIOD)),
              "traced": start_pairs(bench, under_sampler(bench, PERIOD)),
              "heaptrack": start_pairs(bench, [bench.tool("heaptrack"), "-o", bench.folder / "h"])}
    tracer = bench.record(copies["traced"].pid)
    turns = [{name: one_round(copy) for name, copy in copies.items()} for _ in range(TURNS)]
    tracer.interrupt()
    for copy in copies.values():
        copy.wait()
    added = {name: statistics.median(turn[name][1] - turn["alone"][1] for turn in turns)
             for name in copies}
    peer = ("heaptrack", added["heaptrack"])
    bench.row(f"added to a pair, sampled at {PERIOD}", added["traced"], "ns", peer=peer,
              ratio_at_most=1 / 20)
    bench.row("  dormant", added["dormant"], "ns", peer=peer)

    heap = next(pool for pool in bench.report(tracer.capture)["pools"] if pool["name"] == "heap")
    pairs = sum(turn["traced"][0] for turn in turns)
    bench.row("  its count of allocations is off by", abs(100 * heap["allocs"] / pairs - 100), "%")
    bench.row("  windows that the budget made", len(heap["windows"] or ()), at_most=0)


def every_block(bench):
    plain = start_pairs(bench, bench.private_allocators(), 0.4)
    alone = pair_ns(plain)
    peer = start_bpftrace(bench, plain.pid)
    theirs = pair_ns(plain) - alone
    peer.interrupt()

    sampled = start_pairs(bench, under_sampler(bench, 1), 0.4)
    tracer = bench.record(sampled.pid, "--max-overhead", "off")
    ours = pair_ns(sampled) - alone
    tracer.interrupt()
    bench.row("added to a pair, --sample 1 (exact)", ours / 1000, "us",
              peer=("bpftrace", theirs / 1000))


def real_program(bench, program):
    launcher = under_sampler(bench, PERIOD)
    costs = compare(bench, program, {"traced": Setup(launcher, bench.record),
                                     "coarse": Setup(under_sampler(bench, "2m"), bench.record),
                                     "dormant": Setup(launcher)})
    bench.row(f"{program.name}: sampled at {PERIOD}", costs["traced"].percent, "%", at_most=3)
    bench.row("  at 2m", costs["coarse"].percent, "%")
    bench.row("  dormant", costs["dormant"].percent, "%")
    bench.row(f"  {CONTROL}", costs[CONTROL].percent, "%")


def run(bench):
    synthetic(bench)
    every_block(bench)
    for program in PROGRAMS:
        real_program(bench, program)
