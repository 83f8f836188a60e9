"""What the `collab` command does besides running notebooks. Nothing else in the package imports it."""
