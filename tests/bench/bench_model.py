"""The model and the commands that replay a capture, with a million live blocks."""

import json


def run(bench):
    program = bench.build / "tests/bench/model_rate"
    rates = json.loads(bench.run([program]))
    bench.row("model, heap events", rates["heap"]["events_per_s"] / 1e6, "M/s", at_least=5)
    bench.row("model, memory for a heap block", rates["heap"]["bytes_per_block"], "B", at_most=48)
    bench.row("model, pool events with containment", rates["framework"]["events_per_s"] / 1e6,
              "M/s", at_least=5)
    bench.row("model, memory for a pool block", rates["framework"]["bytes_per_block"], "B")

    capture = bench.folder / "deep.tide"
    bench.run([program, "capture", capture])
    for what, arguments in (("report", ["report"]), ("report --json", ["report", "--json"]),
                            ("export", ["export", "-o", "-"])):
        bench.row(f"{what}: 7 M events, 50,000 stacks",
                  bench.time([bench.tideline, *arguments, capture]), "s")
