"""XML and JSON documents: kept as they came, and mapped to party records by paths."""
