"""Before a study is run: its assignment sheet, its size, and simulated studies whose truth is known."""
