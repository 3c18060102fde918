#!/usr/bin/env python3
"""Runs the benchmarks: each bench_NAME.py beside this file, through its run(bench)."""

import argparse
import importlib
import sys
from pathlib import Path

sys.dont_write_bytecode = True


def main():
    harness = importlib.import_module("harness")
    names = sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help=f"any of: {', '.join(names)} (default: all)")
    args = parser.parse_args()
    for name in set(args.names) - set(names):
        parser.error(f"no benchmark {name}: choose from {', '.join(names)}")

    problems = []
    harness.print_row("", "tideline", "peer", "ratio", "target")
    for name in args.names or names:
        print(f"\n{name}", flush=True)
        with harness.Bench(args.build.resolve()) as bench:
            try:
                importlib.import_module(f"bench_{name}").run(bench)
            except harness.Failure as failure:
                problems.append(f"{name}: {failure}")
            problems += [f"{name}: missed the target for {what}" for what in bench.missed]
    return "\n".join(problems) or 0


if __name__ == "__main__":
    sys.exit(main())
