"""What a run writes: tables, figures and the report, in a folder that knows its own files."""
