"""A user's project: their files, laid over the shipped dbt package. See docs/reference/project.md."""
