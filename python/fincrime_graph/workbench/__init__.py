"""The workbench and its REST API. See docs/reference/workbench.md."""
