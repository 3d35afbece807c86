"""Asks a Service at random times, at the rate that a file gives. Some requests meet the errors of every day."""

import contextlib
import os
import random
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

NAMES = ["ada", "ben", "cleo", "dev", "eli", "fay", "gus", "hana", "ivo", "jo", "kai", "lena"]
# One request in twenty is for the cart. The rare routes fail about once or twice a minute, the worst rate for a test.
ROUTES = {"cart": 5, "user": 3, "pay": 1.5, "missing": 3, "import": 0.4, "stock": 0.25, "tax": 0.15, "report": 0.05}
ROUTES["orders"] = 100 - sum(ROUTES.values())
SECONDS_BETWEEN_BURSTS = 60
chance = random.Random(os.environ["SEED"])


def ask(route):
    argument = chance.choice(NAMES) if route == "user" else f"x{chance.randrange(10**6)}"
    with contextlib.suppress(OSError):
        urllib.request.urlopen(f"http://{os.environ['HOST']}:8080/{route}/{argument}", timeout=2).close()


with ThreadPoolExecutor(8) as pool:
    due = time.time()
    burst = due + chance.expovariate(1 / SECONDS_BETWEEN_BURSTS)
    burst_ends = 0
    while True:
        due += chance.expovariate(float(Path("/programs/rate").read_text()))
        time.sleep(max(0, due - time.time()))
        if due > burst:  # For a few seconds, every request fails.
            burst_ends = due + chance.uniform(0.5, 4)
            burst = due + chance.expovariate(1 / SECONDS_BETWEEN_BURSTS)
        pool.submit(ask, "search" if due < burst_ends else chance.choices(list(ROUTES), list(ROUTES.values()))[0])
