"""One peer's whole process: python -m benchmarks.peers SET CUSTOMERS.csv CLUSTERS.parquet"""

import sys
from pathlib import Path

from benchmarks.peers import PEERS

name, customers, clusters = sys.argv[1:]
PEERS[name].resolve(Path(customers), Path(clusters))
