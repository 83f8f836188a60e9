"""Bounds on one table, set well above real studies, so that a bad file costs seconds and not the machine."""

MB = 1_000_000

FILE_BYTES = 500 * MB
JSON_BYTES = 250 * MB  # parsed whole, into objects of several times its size
UNPACKED_BYTES = 1_000 * MB
SETTINGS_BYTES = 1 * MB
ROWS = 5_000_000
COLUMNS = 5_000
CELLS = 50_000_000


class Unreadable(Exception):
    """A file is corrupt or over a limit. The message follows the file's name, and says what to do."""


def check_bytes(size: int, limit: int, state: str = "") -> None:
    if size > limit:
        raise Unreadable(
            f"takes {size / MB:,.0f} MB{state}, over the limit of {limit / MB:,.0f} MB.\n"
            "Remove what the study does not need."
        )


def check_shape(rows: int, columns: int, cells: int = 0) -> None:
    counts = {"rows": (rows, ROWS), "columns": (columns, COLUMNS), "cells": (max(cells, rows * columns), CELLS)}
    for what, (count, limit) in counts.items():
        if count > limit:
            raise Unreadable(f"is over the limit of {limit:,} {what}.\nRemove what the study does not need.")
