#!/usr/bin/env python3
"""A pod of runc containers, in which `tideline serve` outlives its target again and again.

usage: sidecar.py BUILD [MINUTES]     (as root; default 20; needs runc, prometheus and promtool)
  MORE_CAPABILITIES="SYS_ADMIN SYS_RESOURCE"    where docs/containers.md calls for them

Checks each run's leak exactly, that memory and descriptors stay flat, that the captures keep
to their limit, and that a Prometheus on the loopback, with the shipped rules, can query it.
"""
import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
RULES = REPOSITORY / "examples/prometheus/alerts.yml"
DIRECTORY_LIMIT = 2 << 20
BLOCKS_PER_LINE = 200
LINES_PER_RUN = 50
PAGES = ["/metrics", "/healthz", "/report.json", "/debug/pprof/heap", "/"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def check(condition, complaint):
    if not condition:
        sys.exit(f"FAILED: {complaint}")


def wait_for(what, attempt):
    for _ in range(600):
        with contextlib.suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.1)
    check(False, f"no {what} in a minute")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def get(address, path):
    with DIRECT.open(f"http://{address}{path}", timeout=60) as response:
        return response.read()


def make_image(image, program, name):
    libraries = re.findall(r"\s(/\S+)", subprocess.check_output(["ldd", program], text=True))
    for source, target in [(program, name)] + [(path, path[1:]) for path in libraries]:
        (image / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, image / target)
    return image


def bind(source, target, *options):
    return {"source": str(source), "destination": target, "options": ["rbind", *options]}


class Container(contextlib.ExitStack):
    """On a new overlay of its image, and in the host's network."""

    def __init__(self, work, image, args, pod=None, user=65534, capabilities=(), mounts=()):
        super().__init__()
        self.name = os.urandom(32).hex()
        self.runc = ["runc", "--root", work / "runc"]
        bundle = work / self.name
        for part in "root", "upper", "work":
            (bundle / part).mkdir(parents=True)
        self.callback(shutil.rmtree, bundle)
        layers = f"lowerdir={image},upperdir={bundle}/upper,workdir={bundle}/work"
        subprocess.check_call(["mount", "-t", "overlay", "-o", layers, "none", bundle / "root"])
        self.callback(subprocess.call, ["umount", bundle / "root"])
        sets = {kind: list(capabilities) for kind in ("bounding", "effective", "permitted")}
        pid_namespace = {"path": f"/proc/{pod.pid()}/ns/pid"} if pod else {}
        (bundle / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2",
            "root": {"path": "root", "readonly": True},
            "process": {"args": args, "cwd": "/", "user": {"uid": user, "gid": user},
                        "capabilities": sets, "noNewPrivileges": True},
            "mounts": [{"type": "proc", "source": "proc", "destination": "/proc"},
                       {"type": "tmpfs", "source": "tmpfs", "destination": "/dev"},
                       bind("/sys", "/sys", "ro"), *mounts],
            "linux": {"namespaces": [{"type": "mount"}, {"type": "pid", **pid_namespace}]},
        }))
        self.process = subprocess.Popen([*self.runc, "run", "--bundle", bundle, self.name],
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.callback(self.process.wait)
        self.callback(self.kill, "KILL")

    def kill(self, signal):
        if self.process.poll() is None:
            subprocess.call([*self.runc, "kill", self.name, signal])

    def pid(self):
        return json.loads(subprocess.check_output([*self.runc, "state", self.name]))["pid"]

    def await_ready(self):
        check(self.process.stdout.readline() == b"ready\n", "a container did not start")


def status_field(pid, name):
    line = re.search(rf"^{name}:.*", Path(f"/proc/{pid}/status").read_text(), re.M)[0]
    return int(re.findall(r"\d+", line)[-1])


def documented_capabilities():
    """Those of the example pod, and any that this kernel needs besides."""
    pod = (REPOSITORY / "examples/kubernetes/sidecar.yaml").read_text()
    names = re.search(r"add: \[(.*)\]", pod)[1].split(", ")
    return ["CAP_" + name for name in names + os.environ.get("MORE_CAPABILITIES", "").split()]


def directory_bytes(directory):
    total = 0
    for path in directory.iterdir():
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def leaked_blocks(report, pid):
    sites = [site for pool in report["pools"] if pool["pid"] == pid for site in pool["sites"]]
    check(all(site["stack"] for site in sites), f"a site has no stack; lost: {report['lost']}")
    return sum(site["live_blocks"] for site in sites if site["stack"][0]["function"] == "leak")


def touch_disk(work):
    with open(work / "written", "wb") as file:
        file.write(bytes(4096))
        file.flush()
        os.fsync(file.fileno())


def run_target(work, app, address):
    """Returns the most that the directory held meanwhile."""
    app.await_ready()
    pid = status_field(app.pid(), "NSpid")
    wait_for("target", lambda: f'pool_traced{{pid="{pid}"'.encode() in get(address, "/metrics"))
    largest = 0
    for line in range(LINES_PER_RUN):
        app.process.stdin.write(b"\n")
        app.await_ready()
        if line % 10 == 0:
            get(address, PAGES[line // 10 % len(PAGES)])
            touch_disk(work)
        largest = max(largest, directory_bytes(work / "captures"))
        time.sleep(0.2)
    wait_for("exact count", lambda: leaked_blocks(json.loads(get(address, "/report.json")), pid)
             == LINES_PER_RUN * BLOCKS_PER_LINE)
    return largest


@contextlib.contextmanager
def prometheus(work, target):
    address = free_address()
    (work / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "2s", "evaluation_interval": "10s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "tideline", "static_configs": [{"targets": [target]}]}],
    }))
    with subprocess.Popen(["prometheus", f"--config.file={work}/prometheus.yml",
                           f"--storage.tsdb.path={work}/tsdb", "--log.level=error",
                           f"--web.listen-address={address}"]) as server:
        try:
            yield address
        finally:
            server.terminate()


def query(address, expression):
    answer = json.loads(get(address, "/api/v1/query?query=" + urllib.parse.quote(expression)))
    return [float(series["value"][1]) for series in answer["data"]["result"]]


def check_prometheus(address, target):
    subprocess.run(["promtool", "check", "metrics"], input=get(target, "/metrics"), check=True)
    subprocess.check_call(["promtool", "test", "rules", RULES.with_name("alerts_test.yml")])
    p99 = query(address, "histogram_quantile(0.99, sum by (le) "
                "(rate(tideline_block_latency_seconds_bucket[1m])))")
    check(p99 and 0 < p99[0] < 35, f"histogram_quantile gave {p99}")
    check(query(address, "min_over_time(up[1h])") == [1], "a scrape failed")
    print(f"Prometheus: p99 of block latency is {p99[0] * 1000:.2f} ms")
    dashboard = json.loads((REPOSITORY / "examples/grafana/dashboard.json").read_text())
    for panel in dashboard["panels"]:
        for expression in (entry["expr"] for entry in panel["targets"]):
            expression = expression.replace("$instance", ".*").replace("$__rate_interval", "1m")
            found = query(address, f"last_over_time(({expression})[1m:2s])")
            check(found or "reserved" in expression, f"nothing answers {expression}")


def check_flat(name, samples, slack):
    """The first quarter warms up."""
    quarter = len(samples) // 4
    early = statistics.median(samples[quarter:2 * quarter])
    late = statistics.median(samples[-quarter:])
    print(f"{name}: {early:.0f} in the second quarter, {late:.0f} in the last")
    check(late <= early + slack, f"{name} grew")


def soak(work, tideline, leaker, seconds, stack):
    address = free_address()
    app_image = make_image(work / "app", leaker, "app")
    (work / "captures").mkdir()
    pod = stack.enter_context(
        Container(work, make_image(work / "pause", leaker, "pause"), ["/pause", "0"]))
    pod.await_ready()
    sidecar = stack.enter_context(Container(
        work, make_image(work / "sidecar", tideline, "tideline"),
        ["/tideline", "serve", "--pod", "--listen", address, "--dir", "/captures",
         "--dir-size", str(DIRECTORY_LIMIT), "--rotate", "15s"],
        pod, 0, documented_capabilities(), [bind(work / "captures", "/captures")]))
    wait_for("sidecar", lambda: get(address, "/healthz"))
    scraper = stack.enter_context(prometheus(work, address))

    pid, end = sidecar.pid(), time.monotonic() + seconds
    memory, descriptors, largest = [], [], 0
    while time.monotonic() < end or len(memory) < 4:
        with Container(work, app_image, ["/app", str(BLOCKS_PER_LINE)], pod) as app:
            largest = max(largest, run_target(work, app, address))
            memory.append(status_field(pid, "RssAnon"))
            descriptors.append(len(os.listdir(f"/proc/{pid}/fd")))
        if len(memory) % 10 == 0:
            sidecar.kill("USR1")
        print(f"run {len(memory)}: {memory[-1]} KiB, {descriptors[-1]} descriptors, "
              f"at most {largest} bytes of captures", flush=True)

    check_prometheus(scraper, address)
    sidecar.kill("TERM")
    check(sidecar.process.wait() == 0, "the sidecar did not end well")
    check_flat("anonymous KiB", memory, 1024)
    check_flat("descriptors", descriptors, 1)
    check(largest <= DIRECTORY_LIMIT, f"the captures took {largest} bytes")
    for capture in (work / "captures").glob("*.tide"):
        report = subprocess.check_output([work / "sidecar/tideline", "report", "--json", capture])
        check(json.loads(report)["complete"], f"{capture.name} is cut short")
    print("passed")


def main():
    check(len(sys.argv) in (2, 3), __doc__)
    build = Path(sys.argv[1]).resolve()
    minutes = float(sys.argv[2]) if len(sys.argv) > 2 else 20
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work, contextlib.ExitStack() as stack:
        soak(Path(work), build / "tideline", build / "tests/workloads/leaker", minutes * 60, stack)


main()
