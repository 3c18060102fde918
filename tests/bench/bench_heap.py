"""What tracing adds to a malloc/free pair, and whether the reader keeps up."""

import re
import statistics

from harness import Failure

STACK_FRAMES = 16

# The usual leak script. Without frame pointers its stacks end after a frame or two.
BPFTRACE_SCRIPT = """
uprobe:LIBC:malloc { @size[tid] = arg0; }
uretprobe:LIBC:malloc /@size[tid]/ {
    @bytes[retval] = @size[tid]; @stack[retval] = ustack; delete(@size[tid]);
}
uprobe:LIBC:free /@bytes[arg0]/ { delete(@bytes[arg0]); delete(@stack[arg0]); }
interval:ms:200 /!@said/ { @said = 1; printf("probing\\n"); }
"""


def start_workload(bench, threads, seconds):
    workload = bench.start([*bench.private_allocators(),
                            bench.build / "tests/workloads/malloc_pairs", threads, seconds])
    workload.until("ready\n")
    return workload


def one_round(workload):
    """Returns the number of pairs, and the nanoseconds that each took."""
    workload.send()
    pairs, nanoseconds = workload.until("ready\n").split()
    return int(pairs), float(nanoseconds)


def pair_ns(workload):
    return statistics.median(one_round(workload)[1] for _ in range(5))


def start_bpftrace(bench, pid):
    with open(f"/proc/{pid}/maps") as maps:
        paths = [line.split()[-1] for line in maps]
    libc = next(path for name in ("/libjemalloc.so", "/libc.so") for path in paths if name in path)
    if not libc.startswith(str(bench.folder)):
        raise Failure(f"bpftrace would probe every process that uses {libc}")
    peer = bench.start([bench.tool("bpftrace"), "-B", "none", "-p", pid,
                        "-e", BPFTRACE_SCRIPT.replace("LIBC", libc)])
    peer.until("probing\n")
    return peer


def busiest_site(report):
    sites = (site for pool in report["pools"] for site in pool["sites"])
    return max(sites, key=lambda site: site["allocs"])


def added_time(bench):
    workload = start_workload(bench, 1, 0.4)
    alone = pair_ns(workload)

    tracer = bench.record(workload.pid, "--max-overhead", "off", "--verbose")
    trap, _, its_return = map(int, re.findall(r"(\d+) ns", tracer.output())[:3])
    ours = pair_ns(workload) - alone
    tracer.interrupt()
    site = busiest_site(bench.report(tracer.capture))
    if len(site["stack"]) < STACK_FRAMES or site["truncated"]:
        raise Failure(f"the stacks have {len(site['stack'])} frames, not {STACK_FRAMES}")

    peer = start_bpftrace(bench, workload.pid)
    theirs = pair_ns(workload) - alone
    peer.interrupt()
    bench.row(f"added to a pair, {STACK_FRAMES}-frame stacks", ours / 1000, "us",
              peer=("bpftrace", theirs / 1000), ratio_at_most=1 / 3)
    bench.row("  the same, against the kernel's floor", ours / 1000, "us",
              peer=("3 empty probes", (2 * trap + its_return) / 1000))


def flat_out(bench):
    workload = start_workload(bench, 2, 30)
    tracer = bench.record(workload.pid, "--max-overhead", "off")
    pairs, _ = one_round(workload)
    tracer.interrupt()
    report = bench.report(tracer.capture)
    events = sum(pool["allocs"] + pool["frees"] for pool in report["pools"])
    bench.row("two threads for 30 s: events a second", events / 30)
    bench.row("  events lost", report["lost"]["total"], at_most=0)
    bench.row("  allocations miscounted", abs(pairs - busiest_site(report)["allocs"]), at_most=0)
    bench.row("  capture size for each event", tracer.capture.stat().st_size / events, "B")


def run(bench):
    added_time(bench)
    flat_out(bench)
