"""`python -m fincrime_graph` is `fcg`."""

from fincrime_graph.cli import main

main()
