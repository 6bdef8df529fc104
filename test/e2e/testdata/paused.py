"""Sums the squares of 1 to 1000 from one shuffle, before and after /tmp/finish exists, and reports how many map tasks ran."""

import os
import time

from pyspark import SparkContext
from squares import report


def squares_by_remainder(numbers):
    map_tasks.add(1)
    return [(n % 3, n * n) for n in numbers]


spark = SparkContext()
map_tasks = spark.accumulator(0)
shuffled = spark.parallelize(range(1, 1001), 4).mapPartitions(squares_by_remainder).partitionBy(2).values()
shuffled.sum()
print("WORKING", flush=True)

while not os.path.exists("/tmp/finish"):
    time.sleep(0.2)
report("answer", shuffled.sum())
report("map-tasks", map_tasks.value)
spark.stop()
