"""What reading a 30-frame Python stack adds to an allocation.

The frames' cost is the slope between a shallow stack and a deep one in the same traced process,
so it includes the interpreter's native frames, of which Python before 3.11 has some for each.
"""

import os
import statistics
from pathlib import Path

from harness import Failure

SCRIPT = Path(__file__).parents[1] / "workloads/python_pairs.py"
FRAMES = 30
SHALLOW = 2


def pair_ns(workload):
    rounds = []
    for _ in range(5):
        workload.send()
        rounds.append([float(word) for word in workload.until("ready\n").split()])
    return [statistics.median(times) for times in zip(*rounds)]


def measure(bench, python):
    workload = bench.start([python, SCRIPT, SHALLOW, SHALLOW + FRAMES])
    workload.until("ready\n")
    alone = pair_ns(workload)
    tracer = bench.record(workload.pid, "--max-overhead", "off")
    shallow, deep = pair_ns(workload)
    tracer.interrupt()
    workload.wait()

    depths = {sum(frame["module"] == "[python]" for frame in site["stack"])
              for pool in bench.report(tracer.capture)["pools"]
              for site in pool["sites"] if site["allocs"] > 10000}
    if SHALLOW + FRAMES not in depths:
        raise Failure(f"the stacks have {depths} Python frames, not {SHALLOW + FRAMES}")
    bench.row(f"{python}: added to a pair", (deep - alone[1]) / 1000, "us")
    bench.row(f"  of that, by {FRAMES} Python frames", (deep - shallow) / 1000, "us", at_most=2)


def run(bench):
    measure(bench, "/usr/bin/python3")
    if "TEST_PYTHONS" in os.environ:
        for python in sorted(Path(os.environ["TEST_PYTHONS"]).glob("*/bin/python3")):
            if bench.run([python, "-c", "import sys; print((3, 9) <= sys.version_info < (3, 14) "
                          "and 't' not in sys.abiflags)"]) == "True\n":
                measure(bench, python)
