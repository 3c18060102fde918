"""What the hook library costs a program: dormant, and for a pool event while it is traced."""

import statistics

DORMANT_LIMIT_NS = 50


def costs(workload):
    """Nanoseconds for a mark, a range call, a pool event and a bare call of the probe site."""
    def one_round():
        workload.send()
        return map(float, workload.until("ready\n").split())

    return map(statistics.median, zip(*(one_round() for _ in range(5))))


def run(bench):
    workload = bench.start([bench.tideline, "env", bench.build / "tests/workloads/client_speed",
                            50000])
    workload.until("ready\n")
    mark, range_call, pool_event, _ = costs(workload)
    bench.row("dormant: a mark", mark, "ns", at_most=DORMANT_LIMIT_NS)
    bench.row("dormant: a range's start or end", range_call, "ns", at_most=DORMANT_LIMIT_NS)
    bench.row("dormant: a pool call", pool_event / 3, "ns", at_most=DORMANT_LIMIT_NS)

    # A bare call has no version, so the probe returns at once.
    tracer = bench.record(workload.pid, "--level", "pools", "--max-overhead", "off")
    mark, _, pool_event, empty_probe = costs(workload)
    tracer.interrupt()
    bench.row("traced: a mark", mark, "ns", peer=("empty probe", empty_probe))
    bench.row("traced: a pool event, with its stack", pool_event, "ns",
              peer=("empty probe", empty_probe), ratio_at_most=1.5)
