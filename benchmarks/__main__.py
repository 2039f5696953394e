import argparse

from benchmarks import daily

parser = argparse.ArgumentParser(prog="make bench ARGS=", description=daily.__doc__)
parser.add_argument("--customers", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
daily.run(parser.parse_args().customers)
