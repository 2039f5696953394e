"""Everything the product stores: immutable Parquet segments, named by a manifest."""
