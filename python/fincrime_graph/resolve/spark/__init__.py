"""Runs kernels on a Spark cluster, if FCG_SPARK names one."""
