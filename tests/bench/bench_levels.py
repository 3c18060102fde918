"""What the dormant hook and the two cheap levels cost real programs."""

import os
import statistics

from programs import CONTROL, PROGRAMS, Setup, Sqlite, compare

LIMIT_PERCENT = 2
SYSCALLS = 20_000


def attached(bench, level):
    return Setup(attach=lambda pid: bench.record(pid, "--level", level, "--max-overhead", "off"))


def syscall_ns(bench):
    def calls():
        for _ in range(SYSCALLS):
            os.getppid()

    return statistics.median(bench.seconds(calls) for _ in range(100)) / SYSCALLS * 1e9


def host_tax(bench):
    """The untraced copies pay this too, so the other rows cannot show it."""
    alone = syscall_ns(bench)
    copy = Sqlite(bench, attached(bench, "pages"))
    taxed = syscall_ns(bench)
    copy.stop()
    bench.row("pages: added to any syscall on the host", taxed - alone, "ns")


def run(bench):
    setups = {"dormant hook": Setup(launcher=[bench.tideline, "env", "--"]),
              "pools": attached(bench, "pools"), "pages": attached(bench, "pages")}
    for program in PROGRAMS:
        for name, cost in compare(bench, program, setups).items():
            bench.row(f"{program.name}: {name}", cost.percent, "%",
                      at_most=None if name == CONTROL else LIMIT_PERCENT)
    host_tax(bench)
