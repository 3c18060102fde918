"""`report` against heaptrack_print, on the same run of a real program, and the Chrome export."""

import statistics

from programs import Setup, Sqlite, Torch

# Each makes about 6 million events. Of PyTorch's, 2.6 million and nearly all stacks are its import.
ROUNDS = {Sqlite: 135, Torch: 330}
STEPS = 20_000


def run_under(bench, program, launcher):
    copy = program(bench, Setup(launcher))
    for _ in range(ROUNDS[program]):
        copy.work()
    copy.stop()


def against_heaptrack(bench, program):
    capture, profile = bench.folder / f"{program.name}.tide", bench.folder / program.name
    run_under(bench, program, [bench.tideline, "record", "-o", capture, "--"])
    run_under(bench, program, [bench.tool("heaptrack"), "-o", profile])
    ours = [bench.tideline, "report", capture]
    theirs = [bench.tool("heaptrack_print"), f"{profile}.zst"]
    events = bench.report(capture, "--top", 1)["events"]
    bench.row(f"report: {program.name}, {events / 1e6:.1f} M events", bench.time(ours, 5), "s",
              peer=("heaptrack", bench.time(theirs, 5)), ratio_at_most=1 / 2)
    bench.row("  its peak memory", bench.peak_mib(ours), "MiB",
              peer=("heaptrack", bench.peak_mib(theirs)))


def chrome_export(bench):
    """The whole command, on as many ranges as a trace keeps."""
    workload = bench.start([bench.build / "tests/workloads/many_ranges", STEPS])
    workload.until("ready\n")
    tracer = bench.record(workload.pid, "--level", "pools", "--max-overhead", "off")
    workload.send()
    workload.until("ready\n")
    tracer.interrupt()
    export = [bench.tideline, "export", tracer.capture, "-o"]
    traces = [bench.folder / f"{number}.json" for number in range(9)]
    seconds = statistics.median(bench.time([*export, trace], 1) for trace in traces)
    events = traces[0].read_text().count('{"ph":')
    bench.row(f"Chrome export: {events:,} trace events", events / seconds / 1e6, "M/s", at_least=2)
    bench.row("  without the file system", events / bench.time([*export, "-"], 9) / 1e6, "M/s")


def run(bench):
    for program in ROUNDS:
        against_heaptrack(bench, program)
    chrome_export(bench)
