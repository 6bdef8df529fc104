# Command lines for spark-submit and for kubectl stoker submit, and the files in their working directory.
# Each also gets conf/spark-defaults.conf, unless it says otherwise. Nothing connects to any address here.
files:
  conf/spark-defaults.conf: |
    spark.master                      k8s://https://127.0.0.1:1
    spark.submit.deployMode           cluster
    spark.kubernetes.container.image  spark
    spark.test.defaults               yes
    spark.test.layer                  defaults
  other-home/conf/spark-defaults.conf: |
    spark.kubernetes.container.image other
  job.conf: |
    spark.master=k8s://127.0.0.1:2
    spark.submit.deployMode=cluster
    spark.kubernetes.container.image=job
    spark.kubernetes.namespace=ads
    spark.test.layer=file
    spark.executor.memory=3g
    spark.driver.memory=3g
    spark.jars=local:///from-file.jar
  syntax.conf: "# comment \\\nspark.a=after a comment\n  ! comment\n\n\t spark.b : two words \t\nspark.c\nspark.d==x\nspark.e = = y\n\
    spark.f\\ g\\=h\\:i=j\nspark.k=one,\\\n    two,\\\n\tthree\nspark.l=C:\\\\dir\\\\\nspark.m=\\t\\n\\q\\ \nspark.n=\\u00e9\\ud83d\\ude00 \u65e5\u672c\n\
    spark.o=\"quoted\" # not a comment\nspark.\\\n  p=split key\nspark.q=first\nspark.q=last\nspark.r=${spark.a}\nspark.s=a\\\n\n\
    spark.t=a\\\n# not a comment\nspark.u\fform feed\nnot.spark=1\nspark.v=\\\\u0041\nspark.z=end\\"
  windows.conf: "spark.a=one,\\\r\n  two\r\n\r\nspark.b two \r\nspark.c=old mac\rspark.d=last"
  bad-escape.conf: spark.a=C:\users
  main.py: print()
  my job.py: print()
  lib/a.py: a
  lib/b.py: b
  lib/nested.py/c.py: c
  lib/dep.jar: dep
  app.jar: app
  env.tar.gz: env
  data/100%.csv: data

cases:
  python:
    args: [--name, etl, --py-files, "lib/a.py,local:///b.py", --files, "data/100%.csv,https://127.0.0.1:1/x.txt", main.py, "2026-01-31"]
  sizes:
    args: [--driver-memory, 2g, --driver-cores, "2", --executor-memory, 4g, --executor-cores, "3", --num-executors, "5", local:///a.py]
  jvm:
    args: [--class, com.example.Main, --jars, "lib/dep.jar,local:///x.jar", --proxy-user, ana, --driver-java-options, -Da=b -Dc="d e",
      --driver-class-path, /a:/b, --driver-library-path, /lib, app.jar]
  class in the image:
    args: [--class, com.example.Main, spark-internal, x]
  r:
    args: [local:///job.R, x]
  packages:
    args: [--conf, spark.jars.ivySettings=ivysettings.xml, --conf, spark.jars.ivy=ivy-cache, --packages, "org.example:connector:1.0",
      --exclude-packages, "org.example:unwanted", --repositories, "file:///nowhere", local:///a.py]
  kerberos:
    args: [--principal, ana@EXAMPLE.COM, --keytab, local:///keytab/ana.keytab, local:///a.py]
  kerberos under its old keys:
    args: [-c, spark.yarn.principal=ana@EXAMPLE.COM, -c, spark.yarn.keytab=local:///keytab/ana.keytab, local:///a.py]
  options with an equals sign:
    args: [--conf=spark.a=b=c, --executor-memory=2g, -c, spark.b=, -c, "spark.c= d ", -v, local:///a.py]
  a value that looks like an option:
    args: [--class, --verbose, --driver-java-options, --add-opens=x, local:///a.jar]
  options after the main file:
    args: [local:///a.py, --conf, spark.a=b, --help, -n, x, --, "", "two words", "$(HOME)", "\u65e5\u672c"]
  a repeated option:
    args: [--jars, local:///1.jar, --jars, local:///2.jar, -c, spark.a=1, -c, spark.a=2, --class, A, --class, B, local:///a.jar]
  options before their properties:
    args: [--executor-memory, 2g, --driver-memory, 2g, --driver-cores, "2", --num-executors, "2", --driver-java-options, -Da,
      --driver-class-path, /a, --driver-library-path, /a, --files, local:///a, --master, k8s://127.0.0.1:3,
      -c, spark.executor.memory=4g, -c, spark.driver.memory=4g, -c, spark.driver.cores=4, -c, spark.executor.instances=4,
      -c, spark.driver.extraJavaOptions=-Db, -c, spark.driver.extraClassPath=/b, -c, spark.driver.extraLibraryPath=/b,
      -c, spark.files=local:///b, -c, spark.master=k8s://127.0.0.1:4, local:///a.py]
  options after their properties:
    args: [-c, spark.executor.memory=4g, -c, spark.driver.memory=4g, --executor-memory, 2g, --driver-memory, 2g, local:///a.py]
  an empty option:
    args: [--properties-file, job.conf, --jars, "", local:///a.py]
  a properties file:
    args: [--properties-file, job.conf, local:///a.py]
  options over a properties file:
    args: [--executor-memory, 1g, -c, spark.test.layer=conf, --jars, local:///a.jar, --properties-file, job.conf, local:///a.py]
  a properties file over the defaults:
    versions: ["4.0", "4.1"]
    args: [--properties-file, job.conf, --load-spark-defaults, local:///a.py]
  the default class path:
    versions: ["4.0", "4.1"]
    args: [--driver-default-class-path, /a, local:///a.py]
  the syntax of properties:
    args: [--master, k8s://127.0.0.1:1, --deploy-mode, cluster, -c, spark.kubernetes.container.image=spark,
      --properties-file, syntax.conf, local:///a.py]
  other line endings:
    args: [--master, k8s://127.0.0.1:1, --deploy-mode, cluster, -c, spark.kubernetes.container.image=spark,
      --properties-file, windows.conf, local:///a.py]
  the environment:
    env: {SPARK_HOME: other-home, MASTER: "k8s://http://127.0.0.1:5", DEPLOY_MODE: cluster, SPARK_DRIVER_MEMORY: 5g,
      SPARK_EXECUTOR_MEMORY: 6g, SPARK_EXECUTOR_CORES: "7"}
    args: [local:///a.py]
  a properties file over the environment:
    env: {MASTER: "k8s://127.0.0.1:5", SPARK_DRIVER_MEMORY: 5g, SPARK_EXECUTOR_MEMORY: 6g}
    args: [--properties-file, job.conf, local:///a.py]
  the conf directory over the home:
    env: {SPARK_HOME: other-home, SPARK_CONF_DIR: conf}
    args: [local:///a.py]
  patterns and aliases:
    args: [--py-files, "lib/*.py", --jars, "./lib/*.jar,none/*.jar", --archives, "env.tar.gz#environment,local:///b.zip#b", my job.py]
  local files in properties:
    args: [-c, "spark.files=main.py, lib/a.py,", -c, spark.submit.pyFiles=lib/b.py, main.py]
  what spark-submit drops:
    args: [-c, fs.defaultFS=x, -c, spark.driver.host=laptop, --supervise, local:///a.py]
  no executors at first:
    args: [--num-executors, "0", -c, spark.dynamicAllocation.enabled=true, local:///a.py]

  no main file: {args: [--class, A]}
  an unknown option: {args: [--executor-mem, 2g, local:///a.py]}
  an option without its value: {args: [--class]}
  a property without its value: {args: [--conf, spark.a, local:///a.py]}
  a missing properties file: {args: [--properties-file, none.conf, local:///a.py]}
  a bad escape: {args: [--properties-file, bad-escape.conf, --master, k8s://127.0.0.1:1, --deploy-mode, cluster, local:///a.py]}
  a bad mode: {args: [--deploy-mode, Cluster, local:///a.py]}
  a bad master: {args: [--master, kubernetes, local:///a.py]}
  a bad size: {args: [--executor-memory, lots, local:///a.py]}
  no cores: {args: [--driver-cores, "0", local:///a.py]}
  no executors: {args: [--num-executors, "0", local:///a.py]}
  no class: {args: [local:///a.jar]}
  two users: {args: [--proxy-user, ana, --principal, bo, local:///a.py]}
