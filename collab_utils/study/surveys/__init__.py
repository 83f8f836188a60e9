"""Survey exports, as a row for each person and a numeric column for each item."""
