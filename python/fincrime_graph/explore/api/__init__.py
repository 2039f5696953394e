"""What `fincrime_graph.open` gives."""
