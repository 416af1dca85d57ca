"""Times torchdata's StatefulDataLoader on twins of the datasets in dataset.ts.

It answers each JSON line on standard input with batches per second. The loader keeps its defaults,
so it has a snapshot after every batch. Batches are plain lists, which is its fastest collation.
"""

import json
import random
import sys
import time
import warnings

import torch
import torchdata
from torch.utils.data import IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

BATCH = 32


class Endless(IterableDataset):
    def __iter__(self):
        while True:
            yield from self.step()

    def load_state_dict(self, state):
        raise NotImplementedError("the benchmark never resumes")


class Cursor(Endless):
    def __init__(self):
        self.fixed = {f"field_{i}": (i, i + 0.5, f"value_{i}")[i % 3] for i in range(18)}
        self.batches = 0

    def step(self):
        self.batches += 1
        return range(self.batches * BATCH, (self.batches + 1) * BATCH)

    def state_dict(self):
        return {**self.fixed, "batches": self.batches, "offset": self.batches * BATCH}


class Shuffle(Endless):
    def __init__(self):
        self.rng = random.Random(0)
        self.buffer = [self.rng.randbytes(100).hex() for _ in range(10_000)]

    def step(self):
        batch = []
        for i in self.rng.sample(range(len(self.buffer)), BATCH):
            batch.append(self.buffer[i])
            self.buffer[i] = self.rng.randbytes(100).hex()
        return batch

    def state_dict(self):
        return {"buffer": list(self.buffer)}  # It would miss a change made in place.


class Shards(Endless):
    def __init__(self):
        self.rng = random.Random(0)
        self.names = [f"shard-{i:05d}" for i in range(10_000)]
        self.shards = {name: {"offset": 0, "done": False} for name in self.names}

    def step(self):
        self.shards[self.rng.choice(self.names)]["offset"] += BATCH
        return range(BATCH)

    def state_dict(self):
        return {"shards": self.shards}


DATASETS = {"cursor": Cursor, "shuffle": Shuffle, "shards": Shards}


def run(workload, saves, warm_up, seconds):
    loader = StatefulDataLoader(DATASETS[workload](), BATCH, num_workers=2, collate_fn=list)
    batches = iter(loader)
    next(batches)

    def rate(duration):
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < duration:
            next(batches)
            if saves:
                loader.state_dict()
            count += 1
        return count / elapsed

    rate(warm_up)
    return rate(seconds)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message=".*set_vital.*")
    torch.set_num_threads(1)
    print(json.dumps({"version": torchdata.__version__}), flush=True)
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
