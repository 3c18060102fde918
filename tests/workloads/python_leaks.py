"""Leaks blocks from many kinds of Python frames, and says where by Python's own traceback.

usage: python_leaks.py SCENARIO...

Each line of input runs the scenarios once. At the end it prints, as JSON, each place's stack with
the size and the number of its blocks, and exits without freeing them.
"""

import collections
import ctypes
import json
import mmap
import os
import sys
import threading
import traceback

SIZE = 70001
kept = collections.deque()
places = []
libc = ctypes.CDLL(None)


def noted(size=SIZE, overhead=0):
    """Returns what to ask for, on the calling line, to get a block of that size."""
    frames = traceback.walk_stack(sys._getframe(1))
    stack = [[frame.f_code.co_name, frame.f_code.co_filename, line] for frame, line in frames]
    places.append(json.dumps([size, stack]))
    return size - overhead


def leak():
    kept.append(bytearray(noted(overhead=1)))


def plain():
    leak()
    for _ in range(20):  # until the interpreter has specialised the call
        leak()
    sorted(
        [1],
        key=lambda item: leak(),
    )


class Awkward:
    def __init__(self):
        leak()

    def __getitem__(self, key):
        leak()

    @property
    def value(self):
        leak()

    def __del__(self):
        leak()


def methods():
    for _ in range(20):
        Awkward()[Awkward().value]


def generator():
    yield leak()
    try:
        raise ValueError
    except ValueError:
        yield leak()


def delegating():
    yield from generator()


async def inner_coroutine():
    leak()


async def outer_coroutine():
    await inner_coroutine()


def generators():
    list(delegating())
    [leak() for _ in generator()]
    try:
        outer_coroutine().send(None)
    except StopIteration:
        pass


def called_back(item):
    leak()


def through_native_code():
    sorted([1], key=called_back)


def recurse(depth):
    return recurse(depth - 1) if depth else leak()


def deep():
    recurse(25)


def too_deep():
    recurse(400)


def without_gil():
    libc.malloc(noted())


def threads():
    """Each thread has lines of its own, and allocates while another has the GIL."""
    barrier = threading.Barrier(8)

    def run(index):
        code = compile("\n" * index + "without_gil()", f"thread{index}.py", "exec")
        barrier.wait()
        for _ in range(10):
            exec(code)

    workers = [threading.Thread(target=run, args=(index,)) for index in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def foreign_threads():
    """One gets a thread state for a callback; the other never has one."""
    thread = ctypes.c_ulong()
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(called_back)
    for start, argument in (callback, None), (libc.malloc, ctypes.c_void_p(SIZE + 2)):
        libc.pthread_create(ctypes.byref(thread), None, start, argument)
        libc.pthread_join(thread, None)
    places.append(json.dumps([SIZE + 2, []]))


def reused_addresses():
    addresses = set()
    for index in range(100):
        code = compile("\n" * (index % 7) + "leak()", f"short-lived-{index:03}.py", "exec")
        addresses.add(id(code))
        exec(code)
        del code
    assert len(addresses) < 50


def odd_sources():
    for name in "caf\xe9", "\u6cc4\u6f0f", "\U00020000":
        exec(compile(f"def {name}():\n leak()\n{name}()", f"/{name}.py", "exec"), dict(globals()))
    far_apart = "leak()" + "\n" * 1000 + "sorted([1], key=called_back" + "\n" * 300 + ")\n"
    exec(compile(far_apart + "x = 1\n" * 4000 + "leak()", "long.py", "exec"))


def small_objects():
    chain = None
    for _ in range(200000):
        chain = (chain,)
    kept.append(chain)


def own_mappings():
    for size in 256 << 10, 1 << 20:
        kept.append(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))


def numpy_array():
    kept.append(sys.modules["numpy"].zeros(noted(), "uint8"))


def torch_tensor():
    torch = sys.modules["torch"]
    kept.append(torch.ones(noted(), dtype=torch.uint8))


def checkpoint():
    print("ready", flush=True)
    return sys.stdin.readline()


def main():
    for scenario in sys.argv[1:]:
        if scenario in ("numpy_array", "torch_tensor"):
            __import__(scenario.partition("_")[0])
    while checkpoint():
        for scenario in sys.argv[1:]:
            globals()[scenario]()
    counts = collections.Counter(places)
    print(json.dumps([[count, *json.loads(place)] for place, count in counts.items()]), flush=True)
    os._exit(0)


main()
