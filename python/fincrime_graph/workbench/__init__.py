"""The workbench and its REST API. See docs/workbench.md."""
