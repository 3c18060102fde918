"""`requests` on simulated statistics, beside the figures stated for AgentSDK's Python converter.

That script is not part of this project and is not run: 24 s and 1.4 GiB were measured once, on
a 2-core machine, for an input of the smaller size here.
"""


REQUESTS = 400
STATED_SECONDS = 24
STATED_MIB = 1.4 * 1024


def measure(bench, count):
    """The median seconds and the peak MiB of a conversion."""
    folder = bench.folder / str(count)
    bench.run([bench.build / "tests/bench/make_requests", folder, count])
    argv = [bench.tideline, "requests", folder, "-o", bench.folder / f"{count}.json"]
    return bench.time(argv, repeats=5), bench.peak_mib(argv)


def run(bench):
    seconds, mib = measure(bench, REQUESTS)
    bench.row("400 requests x 64 steps: time", seconds, "s",
              peer=("script, stated", STATED_SECONDS), ratio_at_most=1 / 100)
    bench.row("400 requests x 64 steps: peak memory", mib, "MiB",
              peer=("script, stated", STATED_MIB), ratio_at_most=1 / 20)
    more_seconds, more_mib = measure(bench, 10 * REQUESTS)
    bench.row("4,000 requests: time", more_seconds, "s", peer=("400 requests", seconds),
              ratio_at_most=12)
    bench.row("4,000 requests: peak memory", more_mib, "MiB", peer=("400 requests", mib),
              ratio_at_most=12)
