"""Changes to rulesets: checked, proposed, approved, and written to the seeds. See docs/reference/workbench.md."""
