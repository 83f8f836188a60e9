"""Public studies and task sets, turned into study folders."""
