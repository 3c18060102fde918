"""The HTML report of a capture of 50 million events."""

from pathlib import Path

OPENER = Path(__file__).parent.parent / "browser/page.py"


def run(bench):
    capture, page = bench.folder / "long.tide", bench.folder / "long.html"
    bench.run([bench.build / "tests/bench/long_capture", capture, 50_000_000])
    report = bench.time([bench.tideline, "report", capture], repeats=1)
    export = bench.time([bench.tideline, "export", capture, "-f", "html", "-o", page], repeats=1)
    bench.row("export: 50 M events, 50,000 stacks", export, "s", peer=("report", report))
    bench.row("the page's size", page.stat().st_size / 1e6, "MB", at_most=10)
    # Debian's Python is the one that has Selenium.
    bench.row("opening it in Chromium", float(bench.run(["/usr/bin/python3", OPENER, page])), "s",
              at_most=2)
