"""Sums the squares of 1 to 1000 in three stages, and reports the tasks that ran again after they had finished.

Stage 1 reads one shuffle and writes another. It stays open until /tmp/finish exists on the executor of the floor,
whose task waits for that file. Meanwhile executors on burst quota finish a task every second.
"""

import argparse
import os
import time

from pyspark import AccumulatorParam, SparkContext
from squares import report

parser = argparse.ArgumentParser()
parser.add_argument("--stall-after", type=int, help="a burst finishes this many tasks of stage 1, and never the next")
parser.add_argument("--ballast", type=int, default=0, help="MiB that each of a burst's tasks adds to the shuffle")
parser.add_argument("--idle", action="store_true", help="cache nothing, idle until /tmp/finish exists, and read the shuffle again")
args = parser.parse_args()


class Runs(AccumulatorParam):
    def zero(self, _):
        return []

    def addInPlace(self, some, more):
        return some + more


def await_finish():
    while not os.path.exists("/tmp/finish"):
        time.sleep(0.2)


def on_burst():
    return os.environ["GRANT"] == "burst"


def recorded(step, work):
    def run(partition, rows):
        start = time.time()
        result = work(list(rows))
        runs.add([(step, partition, on_burst(), start, time.time())])
        return result

    return run


def square(numbers):
    time.sleep(0.3)  # Long enough for both executors to get some.
    return [(n, n * n) for n in numbers]


def hold(pairs):
    if not on_burst():
        await_finish()
        return pairs
    with open("/tmp/tasks", "a") as tasks:
        if tasks.tell() == args.stall_after:
            await_finish()
        tasks.write(".")
    time.sleep(0 if args.stall_after else 1)
    return pairs + [(0, os.urandom(1 << 20)) for _ in range(args.ballast)]


def count_reruns(*steps):
    ends = {}
    reruns = 0
    for step, partition, _, start, end in sorted(runs.value, key=lambda run: run[3]):
        reruns += step in steps and ends.get((step, partition), end) < start
        ends.setdefault((step, partition), end)
    return reruns


spark = SparkContext()
runs = spark.accumulator([], Runs())
# The driver is one of the block managers. With dynamic allocation, the second executor comes only once there is work.
while not args.idle and spark._jsc.sc().getExecutorMemoryStatus().size() < 3:
    time.sleep(0.2)

squares = spark.parallelize(range(1, 1001), 8).mapPartitionsWithIndex(recorded("cached", square))
if not args.idle:
    squares.cache()
first = squares.mapPartitionsWithIndex(recorded("first", list)).partitionBy(50)
second = first.mapPartitionsWithIndex(recorded("second", hold)).partitionBy(1)
total = second.map(lambda pair: pair[1] if pair[0] else 0)
answer = total.sum()

if args.idle:
    print("WORKING", flush=True)
    await_finish()
    assert total.sum() == answer
else:
    assert squares.values().sum() == answer
report("answer", answer)
report("map-reruns", count_reruns("first", "second"))
report("cached-reruns", count_reruns("cached"))
report("cached-on-bursts", sum(burst for step, _, burst, _, _ in runs.value if step == "cached"))
spark.stop()
