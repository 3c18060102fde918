"""`iobench` beside fio, on the same jobs and the same file. The two take turns.

How a buffer's pages lie can change a run's speed threefold, and depends on what was freed just
before. So both get the same kind: scattered pages, as on a host that has been up for long, and then
huge ones.
"""

import json
import mmap
import os
import statistics
from pathlib import Path

FILE_MIB = 512
SCATTERED_MIB = 1024
TURNS = 30
TURN_MS = 150
FIO_ENGINES = {"threads": "psync", "io_uring": "io_uring"}
# fio takes only aligned sizes, so the default chunk is rounded up to whole pages.
JOBS = [(1900544, 1, "threads", False), (1900544, 8, "threads", False),
        (1900544, 8, "io_uring", False), (4096, 1, "threads", False),
        (131072, 8, "io_uring", False), (1900544, 1, "threads", True),
        (1900544, 8, "io_uring", True)]
SPARE_HUGE_PAGES = Path("/proc/sys/vm/nr_overcommit_hugepages")  # fio's come from there


def write_file(path):
    with path.open("wb") as file:
        for _ in range(FILE_MIB):
            file.write(os.urandom(1 << 20))
        os.fsync(file.fileno())
        # Or the first run of fio would drop the cache, and free its pages, in mid-comparison.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def scatter_free_pages():
    """While this memory is kept, the kernel hands out the single pages between its own first."""
    memory = mmap.mmap(-1, SCATTERED_MIB << 20,
                       mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE)
    for offset in range(0, len(memory), 2 * mmap.PAGESIZE):
        memory.madvise(mmap.MADV_DONTNEED, offset, mmap.PAGESIZE)
    return memory


def ours(bench, path, chunk, parallel, engine, huge):
    level, = json.loads(bench.run([
        bench.tideline, "iobench", path, "--json", "--chunk", chunk, "--parallel", parallel,
        "--engine", engine, "--level-time", f"{TURN_MS}ms", *["--huge-pages"] * huge]))["levels"]
    return level["agg_MBps"], level["mean_ms"]


def fio(bench, path, chunk, parallel, engine, huge):
    concurrency = "numjobs" if engine == "threads" else "iodepth"
    job, = json.loads(bench.run([
        bench.tool("fio"), "--name=peer", f"--filename={path}", "--readonly", "--rw=randread",
        "--direct=1", "--thread", "--group_reporting", "--time_based", f"--runtime={TURN_MS}ms",
        f"--bs={chunk}", f"--ioengine={FIO_ENGINES[engine]}", f"--{concurrency}={parallel}",
        "--randrepeat=0", *["--mem=mmaphuge", "--hugepage-size=2m"] * huge,
        "--output-format=json"]))["jobs"]
    return job["read"]["bw_bytes"] / 1e6, job["read"]["lat_ns"]["mean"] / 1e6


def middle_mean(values):
    """Of the middle half: a stall sways a mean, and a median jumps between two usual speeds."""
    values = sorted(values)
    quarter = len(values) // 4
    return statistics.mean(values[quarter:len(values) - quarter])


def compare(bench, path, chunk, parallel, engine, huge):
    results = {ours: [], fio: []}
    for turn in range(TURNS):
        for tool in (ours, fio) if turn % 2 else (fio, ours):
            results[tool].append(tool(bench, path, chunk, parallel, engine, huge))
    job = f"{chunk:,} B x {parallel}, {engine}{', huge' * huge}"
    for column, (what, unit) in enumerate((("rate", "MB/s"), ("latency", "ms"))):
        value, peer = (middle_mean(run[column] for run in results[tool]) for tool in (ours, fio))
        bench.row(f"{job}: {what}", value, unit, peer=("fio", peer), ratio_at_least=0.9,
                  ratio_at_most=1.1)


def run(bench):
    path = bench.folder / "data"
    write_file(path)
    setting = SPARE_HUGE_PAGES.read_text()
    try:
        SPARE_HUGE_PAGES.write_text(str(int(setting) + 64))
        with scatter_free_pages():
            for job in JOBS:
                compare(bench, path, *job)
    finally:
        SPARE_HUGE_PAGES.write_text(setting)
