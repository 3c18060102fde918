"""Times a malloc/free pair at the bottom of Python stacks of each given depth.

Each line of input prints the nanoseconds a pair took at each depth, the least of several tries.
Every frame has a function of its own, with as many variables as one usually has.
"""

import sys
import time

PAIRS = 100
TRIES = 100
CALLER = """
def level{0}(a=0, b=0, c=0):
    d = e = f = g = h = 0
    return level{1}(a + d, b + e, c + f + g + h)
"""


def level0(*unused):
    size = 1000
    start = time.perf_counter_ns()
    for _ in range(PAIRS):
        b"x" * size
    return (time.perf_counter_ns() - start) / PAIRS


depths = [int(word) for word in sys.argv[1:]]
for depth in range(1, max(depths)):
    exec(CALLER.format(depth, depth - 1))
while True:
    print("ready", flush=True)
    if not sys.stdin.readline():
        break
    times = {depth: [] for depth in depths}
    for _ in range(TRIES):
        for depth in depths:
            times[depth].append(globals()[f"level{depth - 2}"]())  # this frame is one of them
    print(*(min(times[depth]) for depth in depths))
