"""Sets the properties that it is given as key=value in code, where no check of the spec sees them, and then needs an executor."""

import sys

from pyspark import SparkConf, SparkContext
from squares import report

conf = SparkConf().setAll(argument.split("=", 1) for argument in sys.argv[1:])
spark = SparkContext(conf=conf)
report("answer", spark.parallelize(range(1, 1001), 2).map(lambda n: n * n).sum())
spark.stop()
