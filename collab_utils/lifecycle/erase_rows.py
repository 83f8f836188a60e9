"""A person's rows in a study's tables, their uploads in its proposal, and their aliases in its settings."""

import functools
import tomllib
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from collab_utils._errors import InputError
from collab_utils._files import shown, write_atomic
from collab_utils._text import decode
from collab_utils.importers.folder.proposal import Upload, proposal_path, read_proposal, write_proposal
from collab_utils.lifecycle.leaver import Leaver
from collab_utils.lifecycle.step import Step
from collab_utils.study import headers
from collab_utils.study.folders import tables_in
from collab_utils.study.formats import erase
from collab_utils.study.names import mentions
from collab_utils.study.tables import read_table


def row_steps(leaver: Leaver) -> Iterator[Step]:
    """The sessions table is read first, and so is rewritten last."""
    study = leaver.after
    tables = {source.path: (set(source.withdrawn), source.sheet) for source in study.sources.values()}
    for source in study.sources.values():
        nameless = source.rows.loc[source.rows["human_id"].isna(), "session_id"].dropna()
        tables[source.path][0].update(row for row, id in nameless.items() if leaver.owns(id))
    for folder in (study.path, study.file("surveys")):
        unread = [path for paths in tables_in(folder).values() for path in paths if path not in tables]
        tables |= {path: _rows_in_other_table(path, leaver) for path in unread if not path.is_symlink()}
    for path, (rows, sheet) in reversed(tables.items()):
        if rows:
            yield Step(f"rows of {shown(path)}: {len(rows):,}", functools.partial(_erase, path, rows, sheet))


def _rows_in_other_table(path: Path, leaver: Leaver) -> tuple[set[int], str | None]:
    """Look in a table that loading a study passes over, such as judgements.csv or an old assignment sheet."""
    try:
        table = read_table(path)
    except InputError:  # the search for what is left will name it, if it names them
        return set(), None
    people, sessions = (headers.candidates(role, table.cells) for role in ("human_id", "session_id"))
    rows = {row for name in people for row, id in table.cells[name].dropna().items() if leaver.record.has("person", id)}
    if sessions and not people:
        rows = {row for row, id in table.cells[sessions[0]].dropna().items() if leaver.owns(id)}
    return rows, table.sheet


def _erase(path: Path, rows: set[int], sheet: str | None) -> None:
    write_atomic(path.resolve(), erase(path, rows, sheet), durable=True)


def own_uploads(leaver: Leaver, own_files: set[str]) -> list[Upload]:
    def is_theirs(upload: Upload) -> bool:
        if leaver.remains(upload.session_id):
            return False
        same_bytes = upload.sha256 in own_files or leaver.record.has("file", upload.sha256)
        return same_bytes or leaver.owns(upload.session_id) or leaver.is_named_in(upload.file)

    return list(filter(is_theirs, read_proposal(leaver.after)))


def upload_steps(leaver: Leaver, uploads: list[Upload]) -> Iterator[Step]:
    if uploads:
        kept = [upload for upload in read_proposal(leaver.after) if upload not in uploads]
        what = f"rows of {shown(proposal_path(leaver.after))}: {len(uploads):,}"
        yield Step(what, functools.partial(write_proposal, leaver.after, kept))


def alias_steps(leaver: Leaver) -> Iterator[Step]:
    """An alias such as "Ann's Claude" goes, unless someone else's row needs it."""
    path = leaver.after.file("study.toml")
    aliases = tomllib.loads(decode(path.read_bytes())).get("aliases", {}) if path.is_file() else {}
    unused = [other for other in aliases if other not in leaver.aliases_in_use]
    if own := [other for other in unused if mentions(other, functools.partial(leaver.record.has, "name"))]:
        yield Step(f"aliases in {shown(path)}: {len(own):,}", functools.partial(_erase_aliases, path, own))


def _erase_aliases(path: Path, aliases: list[str]) -> None:
    """Take out their lines, so that the user's comments stay. If that is not enough, write the settings anew."""
    text = decode(path.read_bytes())
    wanted = tomllib.loads(text)
    wanted["aliases"] = {other: agent for other, agent in wanted["aliases"].items() if other not in aliases}
    lines = text.splitlines(keepends=True)
    edited = "".join(line for line in lines if line.partition("=")[0].strip().strip("\"'") not in aliases)
    write_atomic(path, edited if tomllib.loads(edited) == wanted else tomli_w.dumps(wanted), durable=True)
