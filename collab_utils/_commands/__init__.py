"""The `collab` command, which starts in `cli`. Nothing else in the package imports it."""
