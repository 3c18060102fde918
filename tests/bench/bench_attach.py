"""From starting `record` until its probes are live, and from Ctrl-C until it has exited."""

import statistics
import time

from programs import Torch


def measure(bench, pid, options):
    start = time.perf_counter()
    tracer = bench.record(pid, *options)
    attach = time.perf_counter() - start
    return attach, bench.seconds(tracer.interrupt)


def run(bench):
    # It has glibc and MSTX, so every probe is used.
    workload = bench.start([bench.build / "tests/workloads/mstx_calls"])
    workload.until("ready\n")
    for way, options, detach_limit in (("", [], 0.5), (", perf events", ["--attach", "perf"], 3)):
        attach, detach = zip(*(measure(bench, workload.pid, options) for _ in range(5)))
        bench.row(f"attach{way}", statistics.median(attach), "s", at_most=1)
        bench.row(f"detach{way}", statistics.median(detach), "s", at_most=detach_limit)

    torch = Torch(bench)
    attach, detach = zip(*(measure(bench, torch.pid, ["--level", "heap"]) for _ in range(5)))
    bench.row("attach, with PyTorch loaded", statistics.median(attach), "s", at_most=1)
    bench.row("detach, with PyTorch loaded", statistics.median(detach), "s")
    bench.row("record -- true", bench.time([bench.tideline, "record", "--force", "-o",
                                            bench.folder / "true.tide", "--", "true"]), "s")
