"""A survey file as one numeric column for each item."""

import pandas as pd

from collab_utils.study.config import Item
from collab_utils.study.tables import Table

_NO_ANSWER = ["n/a", "prefer not to say"]


def answers(table: Table, name: str, item: Item) -> pd.Series:
    """Return one item's answers as numbers, whether they were typed as numbers or as the item's labels."""
    typed = table.cells[name].str.strip()
    codes = {label.casefold(): str(code) for code, label in enumerate(item.labels or [], start=1)}
    coded = typed.str.casefold().map(codes).astype("str").fillna(typed)
    coded = coded.mask(coded.str.casefold().isin(_NO_ANSWER)).astype("str")
    if item.labels and (unknown := coded.notna() & pd.to_numeric(coded, errors="coerce").isna()).any():
        raise table.fault(
            unknown.idxmax(),
            f'{name} is "{typed[unknown.idxmax()]}", which is not one of its labels ({", ".join(item.labels)})',
            f"Correct the cell, or list your labels under [items.{name}] in study.toml.",
        )
    advice = f", or give your own range under [items.{name}] in study.toml"
    return Table(table.path, coded.to_frame(name)).numbers(name, item.ends, advice)
