"""tideline's own memory, while it records and while it reads.

That of a recorder is its peak resident set, libraries included, plus all that the kernel has locked
for its BPF maps, whether they are mapped or not. The rings are left out, and have their own row.
"""

import re
from pathlib import Path

from programs import Setup, Torch

BASE_MIB = 64
BLOCK_BYTES = 48
LIVE_BLOCKS = 2_000_000
BALANCED_EVENTS = 100_000_000
ROUNDS = 20
MAP_TYPE_RINGBUF = 27
MIB = 1 << 20


def number(name, text):
    return int(re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[1])


def locked_mib(process):
    """By the maps other than rings, and by the rings."""
    infos = (path.read_text() for path in process.glob("fdinfo/*"))
    maps = {number("map_id", info): info for info in infos if "map_type:" in info}.values()
    return [sum(number("memlock", info) for info in maps
                if (number("map_type", info) == MAP_TYPE_RINGBUF) == is_ring) / MIB
            for is_ring in (False, True)]


def recorder_mib(tracer):
    process = Path(f"/proc/{tracer.pid}")
    mapped = re.findall(r"bpf-map\n(?:.*\n)*?Rss:\s*(\d+)", (process / "smaps").read_text())
    resident_kib = number("VmHWM", (process / "status").read_text()) - sum(map(int, mapped))
    return resident_kib / 1024 + locked_mib(process)[0]


def allowed_mib(blocks):
    return BASE_MIB + BLOCK_BYTES * blocks / MIB


def record_heap(bench, pid):
    return bench.record(pid, "--level", "heap", "--max-overhead", "off")


def start_traced(bench, blocks, calls):
    """A process that has allocated its blocks, its tracer, and a function that runs a round."""
    def one_round():
        workload.send()
        workload.until("ready\n")

    workload = bench.start([bench.build / "tests/workloads/random_heap", 2, blocks, calls])
    workload.until("ready\n")
    tracer = record_heap(bench, workload.pid)
    one_round()
    return tracer, one_round


def report_mib(bench, tracer, *options):
    return bench.peak_mib([bench.tideline, "report", tracer.capture, *options])


def many_blocks(bench):
    tracer, one_round = start_traced(bench, LIVE_BLOCKS, 500_000)
    one_round()
    limit = allowed_mib(LIVE_BLOCKS)
    bench.row("record: 2 M live blocks", recorder_mib(tracer), "MiB", at_most=limit)
    maps, rings = locked_mib(Path(f"/proc/{tracer.pid}"))
    bench.row("  of that, BPF maps", maps, "MiB")
    bench.row("  besides that, the rings", rings, "MiB")
    tracer.interrupt()
    bench.row("report: the same", report_mib(bench, tracer), "MiB", at_most=limit)


def pytorch(bench):
    copy = Torch(bench, Setup(attach=lambda pid: record_heap(bench, pid)))
    for _ in range(30):
        copy.work()
    bench.row("record: a PyTorch loop", recorder_mib(copy.tracer), "MiB", at_most=BASE_MIB)
    copy.stop()
    bench.row("report: the same", report_mib(bench, copy.tracer), "MiB", at_most=BASE_MIB)


def balanced(bench):
    tracer, one_round = start_traced(bench, 10_000, BALANCED_EVENTS // 2 // ROUNDS)
    one_round()
    early = recorder_mib(tracer)
    for _ in range(ROUNDS - 1):
        one_round()
    bench.row("record: after 100 M balanced events", recorder_mib(tracer), "MiB",
              peer=("after 5 M", early), at_most=BASE_MIB, ratio_at_most=1.05)
    tracer.interrupt()
    bench.row("  events lost", bench.report(tracer.capture)["lost"]["total"], at_most=0)
    bench.row("report: the same", report_mib(bench, tracer), "MiB",
              peer=("its first 5 s", report_mib(bench, tracer, "--at", "5s")), at_most=BASE_MIB,
              ratio_at_most=1.05)


def run(bench):
    many_blocks(bench)
    pytorch(bench)
    balanced(bench)
