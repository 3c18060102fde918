"""`tideline io` against libbpf-tools' biolatency: BPF time per request, and time to start."""

import json
import os
import statistics
import subprocess
from pathlib import Path

REQUESTS = 100_000
ROUNDS = 9
STATS_SWITCH = Path("/proc/sys/kernel/bpf_stats_enabled")


def bpf_ns(pid):
    """The time that a process's BPF programs have run."""
    return sum(int(line.split()[1]) for info in Path(f"/proc/{pid}/fdinfo").iterdir()
               for line in info.read_text().splitlines() if line.startswith("run_time_ns:"))


def per_request(bench, device, argv, ready):
    tracer = bench.start(argv)
    tracer.until(ready)
    before = bpf_ns(tracer.pid)
    job = json.loads(bench.run([
        bench.tool("fio"), "--name=job", "--output-format=json", f"--filename={device}",
        "--direct=1", "--rw=randread", "--bs=4k", "--ioengine=libaio", "--iodepth=16",
        f"--io_size={REQUESTS * 4}k"]))["jobs"][0]
    spent = bpf_ns(tracer.pid) - before
    tracer.interrupt()
    return spent / job["read"]["total_ios"]


def first_line_s(bench):
    def start():
        tracer = bench.start([bench.tideline, "io"])
        tracer.until("tideline: tracing")

    seconds = bench.seconds(start)
    bench.processes[-1].interrupt()
    return seconds


def compare(bench, device):
    live = "tideline: tracing"
    tracers = {
        "peer": (["stdbuf", "-oL", bench.tool("biolatency")], "Tracing block"),
        "default": ([bench.tideline, "io"], live),
        "one disk": ([bench.tideline, "io", "-d", device], live),
        "owners": ([bench.tideline, "io", "--by", "process"], live),
    }
    rounds = [{name: per_request(bench, device, *tracer) for name, tracer in tracers.items()}
              for _ in range(ROUNDS)]
    median = {name: statistics.median(each[name] for each in rounds) for name in tracers}
    peer = ("biolatency", median["peer"])
    bench.row("io: BPF time per request", median["default"], "ns", peer=peer, ratio_at_most=0.5)
    bench.row("io -d DISK: BPF time per request", median["one disk"], "ns", peer=peer)
    bench.row("io --by process: BPF time per request", median["owners"], "ns", peer=peer)
    bench.row("io: first line", statistics.median(first_line_s(bench) for _ in range(ROUNDS)),
              "s", at_most=0.3)


def run(bench):
    backing = os.memfd_create("disk")
    os.ftruncate(backing, 256 << 20)
    losetup = bench.tool("losetup")
    device = bench.run([losetup, "--find", "--show", f"/proc/{os.getpid()}/fd/{backing}"]).strip()
    setting = STATS_SWITCH.read_text()
    try:
        STATS_SWITCH.write_text("1")
        compare(bench, device)
    finally:
        STATS_SWITCH.write_text(setting)
        subprocess.run([losetup, "--detach", device])
        os.close(backing)
