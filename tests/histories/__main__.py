"""Tries new histories for a while: `python -m tests.histories --minutes 10`. `--seed N` begins with that seed."""

import argparse
import itertools
import logging
import random
import tempfile
import time

from tests.histories.machine import run_histories
from tests.histories.reached import REACHED

parser = argparse.ArgumentParser(prog="python -m tests.histories", description=__doc__)
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--seed", type=int, default=random.randrange(10**9))
options = parser.parse_args()
logging.getLogger().addHandler(logging.NullHandler())  # outages are warned of, and errors fail a history anyway

deadline = time.monotonic() + options.minutes * 60
with tempfile.TemporaryDirectory() as folder:
    for seed in itertools.count(options.seed):
        print(f"seed {seed}", flush=True)
        run_histories(f"sqlite:///{folder}/kubedag.db", [seed])
        if time.monotonic() > deadline:
            break
for situation, count in sorted(REACHED.items()):
    print(f"{count:9,}  {situation}")
