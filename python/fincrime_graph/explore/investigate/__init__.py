"""Finding a node, and all that is known of it, from indexes in memory. See docs/reference/workbench.md."""
