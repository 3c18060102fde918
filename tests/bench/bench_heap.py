"""What tracing adds to a malloc/free pair, and whether the reader keeps up."""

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


def private_allocator(bench, pid):
    with open(f"/proc/{pid}/maps") as maps:
        paths = [line.split()[-1] for line in maps]
    libc = next(path for name in ("/libjemalloc.so", "/libc.so") for path in paths if name in path)
    if not libc.startswith(str(bench.folder)):
        raise Failure(f"bpftrace would probe every process that uses {libc}")
    return libc


def start_bpftrace(bench, pid):
    libc = private_allocator(bench, pid)
    peer = bench.start([bench.tool("bpftrace"), "-B", "none", "-p", pid,
                        "-e", BPFTRACE_SCRIPT.replace("LIBC", libc)])
    peer.until("probing\n")
    return peer


def busiest_site(report):
    sites = (site for pool in report["pools"] for site in pool["sites"])
    return max(sites, key=lambda site: site["allocs"])


def traced_pair_ns(bench, workload, *options):
    tracer = bench.record(workload.pid, "--max-overhead", "off", *options)
    nanoseconds = pair_ns(workload)
    tracer.interrupt()
    site = busiest_site(bench.report(tracer.capture))
    if len(site["stack"]) < STACK_FRAMES or site["truncated"]:
        raise Failure(f"the stacks have {len(site['stack'])} frames, not {STACK_FRAMES}")
    return nanoseconds


def floor_pair_ns(bench, workload):
    probes = bench.start([bench.build / "tests/bench/empty_probes", workload.pid,
                          private_allocator(bench, workload.pid)])
    probes.until("3 probes are set\n")
    nanoseconds = pair_ns(workload)
    probes.wait()
    return nanoseconds


def added_time(bench):
    workload = start_workload(bench, 1, 0.3)
    alone = pair_ns(workload)
    ours = (traced_pair_ns(bench, workload) - alone) / 1000
    sharded = (traced_pair_ns(bench, workload, "--ring-shards", 32) - alone) / 1000
    floor = (floor_pair_ns(bench, workload) - alone) / 1000
    peer = start_bpftrace(bench, workload.pid)
    theirs = (pair_ns(workload) - alone) / 1000
    peer.interrupt()
    bench.row(f"added to a pair, {STACK_FRAMES}-frame stacks", ours, "us",
              peer=("bpftrace", theirs), ratio_at_most=1 / 4)
    bench.row("  against the kernel's floor", ours, "us", peer=("3 empty probes", floor),
              ratio_at_most=1.6)
    bench.row("  that floor itself", floor, "us", peer=("bpftrace", theirs))
    bench.row("  through 32 shards", sharded, "us", peer=("one ring", ours))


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
