"""What the hook library costs a program: dormant, and for a pool event while it is traced."""

import statistics

DORMANT_LIMIT_NS = 50
CALLS_PER_EVENT = 3


def costs(workload):
    """Nanoseconds for a mark, a range call, an allocation, a free, and a bare call of the site."""
    def one_round():
        workload.send()
        return map(float, workload.until("ready\n").split())

    return map(statistics.median, zip(*(one_round() for _ in range(15))))


def run(bench):
    workload = bench.start([bench.tideline, "env", bench.build / "tests/workloads/client_speed"])
    workload.until("ready\n")
    mark, range_call, allocation, free, _ = costs(workload)
    for what, cost in (("a mark", mark), ("a range's start or end", range_call),
                       ("a pool call", (allocation + free) / 2 / CALLS_PER_EVENT)):
        bench.row(f"dormant: {what}", cost, "ns", at_most=DORMANT_LIMIT_NS)

    # A bare call has no version, so the probe returns at once. A free takes no stack.
    tracer = bench.record(workload.pid, "--level", "pools", "--max-overhead", "off")
    mark, _, allocation, free, empty_probe = costs(workload)
    tracer.interrupt()
    peer = ("empty probe", empty_probe)
    bench.row("traced: a mark", mark, "ns", peer=peer)
    bench.row("traced: a pool event, but for its stack", free, "ns", peer=peer, ratio_at_most=1.5)
    bench.row("traced: with a 16-frame stack", allocation, "ns", peer=peer)
