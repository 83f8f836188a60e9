"""Ids are text: one spelling for each across a study's files, and a safe folder name for each."""

import hashlib
import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from collab_utils._former_keys import readings
from collab_utils._text import fold

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*%]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LONGEST_NAME = 200  # bytes; file systems allow 255, and a rubric's name gains a suffix


def folder_name(id: str) -> str:
    """Return the id itself, with whatever some system forbids in a file's name percent-encoded."""
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", id)
    if _WINDOWS_DEVICE.fullmatch(name):
        name = f"%{ord(name[0]):02X}{name[1:]}"
    if len(name.encode()) > _LONGEST_NAME:
        name = f"{name[:40]}%~{hashlib.sha256(id.encode()).hexdigest()[:16]}"
    return name


def folder_keys(id: str) -> list[str]:
    """Return the folded names under which an id's folder may be, the likeliest first."""
    return [fold(folder_name(each)) for each in readings(id)]


def fold_all(ids: pd.Series) -> pd.Series:
    """Fold a column, calling `fold` only where lower case is not the same thing."""
    folded = ids.str.strip().str.lower()
    unusual = ids.str.contains("[^ -~]|  ")
    if unusual.any():
        folded[unusual] = [fold(id) for id in ids[unusual].tolist()]
    return folded


def label_keys(labels: pd.Series) -> pd.Series:
    """Fold a column of labels, such as arms or classes, among which 1.0 is 1: pandas and R write either."""
    return fold_all(labels).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)


def one_spelling(levels: pd.Series) -> pd.Series:
    """Spell each level as its first row does, so that High and high are one."""
    return levels.str.strip().groupby(label_keys(levels)).transform("first").astype("str")


def with_ids(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Return a table with a column of blank text for each of these that it lacks."""
    blank = pd.array(pa.nulls(len(table), pa.large_string()), dtype="str")
    return table.assign(**{name: blank for name in names if name not in table})


def among(ids: pd.Series, known: pd.Series) -> pd.Series:
    """Return `ids.isin(known)`, for which pandas would make a Python object of every known id."""
    return look_up(ids, known, known).notna()


def rows_among(ids: pd.DataFrame, known: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(ids).isin(pd.MultiIndex.from_frame(known))


def look_up(ids: pd.Series, keys: pd.Series, values: pd.Series) -> pd.Series:
    """Return for each id the value beside the first key that equals it, or NaN."""
    wanted, known, texts = (pa.array(column.astype("str"), pa.large_string()) for column in (ids, keys, values))
    found = texts.take(pc.index_in(wanted, value_set=known, skip_nulls=True))
    return pd.Series(pd.array(found, dtype="str"), index=ids.index, name=ids.name)


def respelt(ids: pd.Series, spellings: dict[Hashable, pd.DataFrame]) -> pd.Series:
    """Spell ids as an earlier file did, or else as most rows of this one do. `spellings` remembers them, by column."""
    met = ids.value_counts(sort=False).rename_axis("typed").reset_index(name="rows")
    met["key"] = (fold_all if ids.name in ("session_id", "human_id") else label_keys)(met["typed"])
    met["spelling"] = met["typed"].str.strip()
    rivals = met["key"].duplicated(keep=False)
    # A tie goes to "Claude" over "CLAUDE", then to the one with fewer spaces, and then by the alphabet, so that the
    # order of rows decides nothing.
    spelling = met.loc[rivals, "spelling"]
    ranked = met[rivals].assign(titled=spelling.str.istitle(), length=spelling.str.len())
    ranked = ranked.sort_values(["rows", "titled", "length", "spelling"], ascending=[False, False, True, True])
    known = spellings[ids.name] = pd.concat([spellings.get(ids.name), ranked[met.columns], met[~rivals]])
    chosen = look_up(met["key"], known["key"], known["spelling"])
    return ids if chosen.equals(met["typed"]) else look_up(ids, met["typed"], chosen)
