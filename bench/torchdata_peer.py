"""Times torchdata's incremental state on twins of the workloads in workloads.ts.

It answers each JSON line on standard input with the mean cost of generate_delta, pickle,
unpickle and apply_delta. torchdata misses changes made in place, so a workload must hand it a
copy of any list or tensor that changes. Making that copy is left off the clock.
"""

import functools
import json
import pickle
import random
import sys
import time

import torch
import torchdata
from torchdata.stateful_dataloader.incremental_state import _IncrementalState

BATCH = 32
MIB = 1 << 20


def cursor(rng):
    fixed = {f"field_{i}": (i, i + 0.5, f"value_{i}")[i % 3] for i in range(18)}
    batches = 0
    while True:
        yield {**fixed, "batches": batches, "offset": batches * BATCH}
        batches += 1


def shards(rng):
    names = [f"shard-{i:05d}" for i in range(10_000)]
    positions = {name: {"offset": 0, "done": False} for name in names}
    while True:
        yield {"shards": positions}
        positions[rng.choice(names)]["offset"] += BATCH


def shuffle(rng):
    buffer = [rng.randbytes(100).hex() for _ in range(10_000)]
    while True:
        yield {"buffer": list(buffer)}
        for i in rng.sample(range(len(buffer)), BATCH):
            buffer[i] = rng.randbytes(100).hex()


def tokens(rng):
    queue = rng.choices(range(50_257), k=100_000)
    while True:
        yield {"tokens": queue}
        queue = queue[2048:] + rng.choices(range(50_257), k=2048)


def bitmap(rng):
    seen = torch.zeros(16 * MIB, dtype=torch.uint8)
    while True:
        yield {"seen": seen.clone()}
        seen[rng.sample(range(16 * MIB), BATCH)] += 1


def frozen(rng):
    weights = torch.rand(4 * MIB, generator=torch.Generator().manual_seed(0))
    step = 0
    while True:
        yield {"weights": weights, "step": step}
        step += 1


WORKLOADS = {make.__name__: make for make in (cursor, shards, shuffle, tokens, bitmap, frozen)}


def same(a, b):
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    return torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b


@functools.lru_cache(maxsize=1)
def connect(workload):
    states = WORKLOADS[workload](random.Random(0))
    first = next(states)
    return states, _IncrementalState(first), _IncrementalState(pickle.loads(pickle.dumps(first)))


def run(workload, millis):
    states, sender, receiver = connect(workload)
    deadline = time.perf_counter() + millis / 1000
    steps = seconds = sent = end = 0
    while end < deadline:
        state = next(states)
        start = time.perf_counter()
        wire = pickle.dumps(sender.generate_delta(state))
        receiver.apply_delta(pickle.loads(wire))
        end = time.perf_counter()
        steps, seconds, sent = steps + 1, seconds + end - start, sent + len(wire)
    if not same(state, receiver.get_state()):
        raise SystemExit(f"torchdata's receiver is wrong on {workload}")
    return {"micros": 1e6 * seconds / steps, "bytes": sent / steps}


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(json.dumps({"version": torchdata.__version__, "workloads": list(WORKLOADS)}), flush=True)
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
