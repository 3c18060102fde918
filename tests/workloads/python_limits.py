"""Allocates from code at and past the limits on Python frames. Each case has a size of its own."""

import ctypes
import sys
import threading

malloc = ctypes.CDLL(None).malloc


def call(size, name="f", file="f.py", statements=0):
    scope = {"malloc": malloc}
    source = f"def {name}():\n" + " x = 1\n" * statements + f" malloc({size})\n"
    exec(compile(source, file, "exec"), scope)
    return scope[name]


def texts():
    return [call(70001, name="n" * 512), call(70002, name="m" * 513),
            call(70003, file="f" * 2048), call(70004, file="g" * 2049),
            call(70005, statements=10000), call(70006, statements=70000)]


def codes():
    """Each has a line table of some 100 KiB, and 128 MiB are kept."""
    base = call(70007, statements=14000)
    return [type(base)(base.__code__.replace(co_name=f"f{i}"), base.__globals__)
            for i in range(2000)]


def threads():
    """The oldest thread allocates while 4,100 newer ones wait, and so does the newest."""
    oldest, newest = call(70008), call(70009)

    def crowd():
        done = threading.Event()
        threading.stack_size(64 << 10)
        for _ in range(4100):
            threading.Thread(target=done.wait).start()
        oldest()
        last = threading.Thread(target=newest)
        last.start()
        last.join()
        done.set()
    return [crowd]


functions = globals()[sys.argv[1]]()
print("ready", flush=True)
sys.stdin.readline()
for function in functions:
    function()
    if len(functions) > 100:
        threading.Event().wait(0.002)
