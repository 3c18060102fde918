"""What a busy process loses to a default attach, and whether its leak is still found."""
import time

SECONDS = 120
PAUSE = 5


def rate(target, seconds):
    """Rounds a second, over the next `seconds`."""
    def rounds():
        target.send()
        return int(target.until("ready\n").split()[0]), time.monotonic()

    first, start = rounds()
    time.sleep(seconds)
    last, end = rounds()
    return (last - first) / (end - start)


def run(bench):
    target = bench.start([bench.build / "tests/workloads/busy", 1, 100000])
    target.until("ready\n")
    before = rate(target, PAUSE)
    tracer = bench.record(target.pid)
    traced = sorted(rate(target, 1) for _ in range(SECONDS))
    tracer.interrupt()
    untraced = ("untraced", (before + rate(target, PAUSE)) / 2e6)
    bench.row("allocations a second, over two minutes", sum(traced) / SECONDS / 1e6, "M",
              peer=untraced, ratio_at_least=0.88)
    bench.row("between windows", traced[SECONDS // 2] / 1e6, "M", peer=untraced,
              ratio_at_least=0.97)
    heap = next(p for p in bench.report(tracer.capture)["pools"] if p["name"] == "heap")
    functions = [site["stack"][0]["function"] for site in heap["sites"]]
    bench.row("place of the leaking function", functions.index("leaks") + 1, at_most=1)
