"""Fails in the way that its argument names."""
import sys

from pyspark.sql import SparkSession

how = sys.argv[1]
if how == "python":
    raise ValueError("cannot read jdbc:postgresql://etl:hunter2@db/sales")

spark = SparkSession.builder.getOrCreate()
one_task = spark.sparkContext.parallelize([1], 1)
if how == "task":
    one_task.map(lambda n: n / 0).collect()
elif how == "heap":
    spark.range(1, 2, 1, 1).selectExpr("length(repeat(cast(id as string), 1500000000))").collect()
elif how == "worker":
    one_task.map(lambda n: len(b"x" * (n << 30))).collect()
