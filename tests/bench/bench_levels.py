"""What the dormant hook and the two cheap levels cost real programs."""

import os
import statistics
import time

from programs import CONTROL, PROGRAMS, Redis, Setup, Sqlite, compare

LIMIT_PERCENT = 2
SYSCALLS = 20_000


def attached(bench, level):
    return Setup(attach=lambda pid: bench.record(pid, "--level", level, "--max-overhead", "off"))


def syscall_ns():
    start = time.thread_time_ns()
    for _ in range(SYSCALLS):
        os.getppid()
    return (time.thread_time_ns() - start) / SYSCALLS


def host_tax(bench):
    """Syscall tracepoints slow the untraced copies too, so the other rows cannot show them."""
    def measure():
        return [statistics.median(action() for _ in range(15))
                for action in (syscall_ns, redis.round_ns)]

    redis, idle = Redis(bench), Sqlite(bench)
    alone, syscalls, rounds = measure(), [], []
    for _ in range(9):
        tracer = attached(bench, "pages").attach(idle.pid)
        taxed = measure()
        tracer.interrupt()
        before, alone = alone, measure()
        syscalls.append(taxed[0] - (before[0] + alone[0]) / 2)
        rounds.append(2 * taxed[1] / (before[1] + alone[1]))
    bench.row("pages: added to any syscall on the host", statistics.median(syscalls), "ns")
    bench.row("  so to any redis-server, traced or not", 100 * (statistics.median(rounds) - 1), "%")


def run(bench):
    setups = {"dormant hook": Setup(launcher=[bench.tideline, "env", "--"]),
              "pools": attached(bench, "pools"), "pages": attached(bench, "pages")}
    for program in PROGRAMS:
        for name, cost in compare(bench, program, setups).items():
            bench.row(f"{program.name}: {name}", cost.percent, "%",
                      at_most=None if name == CONTROL else LIMIT_PERCENT)
    host_tax(bench)
