"""`iobench` beside fio, on the same jobs and the same file. The two take turns."""

import json
import os

FILE_MIB = 512
TURNS = 9
TURN_MS = 250
FIO_ENGINES = {"threads": "psync", "io_uring": "io_uring"}
# fio takes only aligned sizes, so the default chunk is rounded up to whole pages.
JOBS = [(1900544, 1, "threads"), (1900544, 8, "threads"), (1900544, 8, "io_uring"),
        (4096, 1, "threads"), (131072, 8, "io_uring")]


def write_file(path):
    with path.open("wb") as file:
        for _ in range(FILE_MIB):
            file.write(os.urandom(1 << 20))
        os.fsync(file.fileno())


def ours(bench, path, chunk, parallel, engine):
    level, = json.loads(bench.run([
        bench.tideline, "iobench", path, "--json", "--chunk", chunk, "--parallel", parallel,
        "--engine", engine, "--level-time", f"{TURN_MS}ms"]))["levels"]
    return level["agg_MBps"], level["mean_ms"]


def fio(bench, path, chunk, parallel, engine):
    concurrency = "numjobs" if engine == "threads" else "iodepth"
    job, = json.loads(bench.run([
        bench.tool("fio"), "--name=peer", f"--filename={path}", "--readonly", "--rw=randread",
        "--direct=1", "--thread", "--group_reporting", "--time_based", f"--runtime={TURN_MS}ms",
        f"--bs={chunk}", f"--ioengine={FIO_ENGINES[engine]}", f"--{concurrency}={parallel}",
        "--output-format=json"]))["jobs"]
    return job["read"]["bw_bytes"] / 1e6, job["read"]["lat_ns"]["mean"] / 1e6


def run(bench):
    path = bench.folder / "data"
    write_file(path)
    for chunk, parallel, engine in JOBS:
        job = bench, path, chunk, parallel, engine
        turns = [ours(*job) + fio(*job) for _ in range(TURNS)]
        # A disk's speed drifts, so each run is compared with its neighbour: the median pair counts.
        turns.sort(key=lambda turn: turn[0] / turn[2])
        rate, latency, fio_rate, fio_latency = turns[TURNS // 2]
        for what, value, peer, unit in (("throughput", rate, fio_rate, "MB/s"),
                                        ("latency", latency, fio_latency, "ms")):
            bench.row(f"{chunk:,} B x {parallel}, {engine}: {what}", value, unit,
                      peer=("fio", peer), ratio_at_least=0.9, ratio_at_most=1.1)
