"""Whether a notebook's results still hold.

A notebook's *stamp* is a hash of its code, its parameters, the study's files, the package, and the stamps of
the notebooks that it builds on. Its results are *out of date* once any of those has changed. It is *stale*, and is run
again before another builds on it, also if it did not finish, or ran with an edit that was never saved.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from collab_utils._files import digest, digest_file, is_hidden, read_json, write_atomic
from collab_utils._privacy.withdrawn import record_path
from collab_utils.study.answers import answers_path, read_stated
from collab_utils.study.config import validated
from collab_utils.study.model import inside, visible
from collab_utils.workbook.parameters import binding, recorded
from collab_utils.workbook.places import Run
from collab_utils.workbook.results import Entry, Results, package_hash, versions
from collab_utils.workbook.sources import Saved, numbered, upstream

SUBSAMPLE = "Subsample:"  # how the label starts of results from part of the sample
_STUDY_FOLDERS = ("sessions", "tasks", "surveys")
# A live notebook adds to these as it runs, so they are in its own stamp, and not in those of the notebooks before it.
_STORES = {
    "02": ["rubrics"],
    "03": [
        *("prompts/judge.md", "prompts/tools.md", "prompts/coverage.md"),
        *("replies/judgements", "replies/probes", "replies/coverage"),
    ],
    "05": ["prompts/behaviours.md", "replies/behaviours"],
}


def stamp(record: Entry) -> str:
    """The study's settings are among the inputs. Tables that an unsaved edit has changed count too."""
    parts = record.code, binding(record.parameters), record.inputs, record.version, record.builds_on
    return digest([*parts, record.edited_tables])[:16]


class Status:
    """The notebooks, the study's files and the records, as they are at one moment."""

    def __init__(self, run: Run) -> None:
        self.run, self.results, self.notebooks = run, Results(run.out, run.study), numbered(run.root)
        self.record = self.results.record
        self.what_changed = cache(self._what_changed)

    def upstream(self, source: Saved, after: Sequence[str] | None = None) -> list[Saved]:
        return upstream(self.notebooks, source, source.after if after is None else after)

    def _what_changed(self, source: Saved) -> str:
        """Return why a notebook's results are out of date, or nothing if they are not."""
        record = self.record(source)
        if not record.version:
            return "not yet run on this study"
        earlier = self.upstream(source, record.after_numbers)
        wanted = recorded(source, source.parameters) | self._replacements(source)
        names = _differing(record.inputs, self._inputs(source, earlier))
        names += _differing(binding(record.parameters), binding(wanted))
        if names:
            return f"{', '.join(names)} changed"
        edits_were_saved = record.edits and not self._unsaved_cells(source)
        if record.code != source.code and not edits_were_saved:
            return "its code changed"
        if record.version != versions()["collabskill-workbook"]:
            return "the workbook was upgraded"
        if self._has_package_changed(source):
            return "the package was edited"
        return "an earlier notebook changed" if self.has_upstream_changed(record, earlier) else ""

    def _package_note(self, source: Saved) -> Path:
        """It is kept out of the manifest, which two clones should write alike."""
        return self.results.table_path(source, "package").with_suffix(".txt")

    def _has_package_changed(self, source: Saved) -> bool:
        note = self._package_note(source)
        return note.is_file() and note.read_text(encoding="ascii") != package_hash()

    def has_upstream_changed(self, record: Entry, earlier: list[Saved]) -> bool:
        return record.builds_on != self._stamps(earlier) or any(map(self.what_changed, earlier))

    def has_study_changed(self, record: Entry) -> bool:
        """Only a notebook that builds on no other has the study's own files in its record."""
        return not record.builds_on and _of_the_study(record) != self.study_files

    def study_inputs(self, source: Saved, after: Sequence[str] | None) -> dict[str, str]:
        """Return the hashes of the study that a notebook is to run on: those of the last before it to read one."""
        earlier = self.upstream(source, after)
        if not earlier or source.number == "01":
            return self.study_files
        return _of_the_study(self.record([earlier[0], *(each for each in earlier if each.number == "01")][-1]))

    def why_stale(self, source: Saved) -> str:
        """Return why no notebook can build on this one as it is, or nothing if they can."""
        record = self.record(source)
        if change := self.what_changed(source):
            return change
        if self.has_unsaved_edit(source):
            return "it last ran with an edit that is not saved"
        if record.edits or record.edited_tables:
            return "it was edited while it ran"
        if not record.finished:
            return "it has not run to its end"
        return "" if self.has_its_files(source) else "its results are not all here"

    def is_current(self, source: Saved) -> bool:
        return not self.what_changed(source) and self.record(source).finished

    def has_its_files(self, source: Saved) -> bool:
        """A fresh clone has the example's results, but not the tables that its notebooks hand over."""
        record = self.record(source)
        tables = [self.results.table_path(source, name) for name in record.tables]
        return all(path.is_file() for path in [*tables, *(self.run.out / name for name in record.outputs)])

    def has_unsaved_edit(self, source: Saved) -> bool:
        return self._unsaved_cells(source) or bool(self.unsaved_parameters(source))

    def unsaved_parameters(self, source: Saved) -> dict[str, Any]:
        """Return the values that were typed into a notebook and run, but not saved."""
        return self._replacements(source) if self.record(source).by_hand else {}

    def _unsaved_cells(self, source: Saved) -> bool:
        return not set(self.record(source).edits) <= {cell.hash for cell in source.cells}

    def _replacements(self, source: Saved) -> dict[str, Any]:
        """Return the values that it ran with in place of its cell's, for as long as the cell is left alone."""
        record, saved = self.record(source), recorded(source, source.parameters)
        unchanged = [name for name, value in record.replaced.items() if name in saved and saved[name] == value]
        return {name: record.parameters[name] for name in unchanged}

    def from_commands(self, source: Saved) -> dict[str, Any]:
        """Return the parameters that a command gave a notebook, which it keeps when it is brought up to date."""
        return {} if self.record(source).by_hand else self._replacements(source)

    def open(self, source: Saved, values: Mapping[str, Any], after: Sequence[str] | None, *, by_hand: bool) -> Entry:
        """Record what a notebook is about to run with. By hand, results that have the same stamp stay in force."""
        parameters, saved = recorded(source, values), recorded(source, source.parameters)
        earlier = self.upstream(source, after)
        inputs = self._inputs(source, earlier)
        with self.results.editing() as records:
            record = records.setdefault(source.key, Entry())
            before = stamp(record)
            record.code, record.parameters, record.inputs = source.code, parameters, inputs
            record.version, record.builds_on = versions()["collabskill-workbook"], self._stamps(earlier)
            is_same = stamp(record) == before and not self._has_package_changed(source) and self.has_its_files(source)
            if not (by_hand and is_same) or any(label.startswith(SUBSAMPLE) for label in record.labels):
                record.begin_again()
            record.after_numbers, record.by_hand = None if after is None else list(after), by_hand
            record.replaced = {name: saved[name] for name in _differing(binding(parameters), binding(saved))}
            record.by_hand &= bool(record.replaced)  # it tells only who replaced them
        write_atomic(self._package_note(source), package_hash())
        return record

    def finish(self, source: Saved) -> None:
        """Record that a notebook has run to its end, with the replies and rubrics that it has added."""
        stored = self._stores(source)
        with self.results.editing() as records:
            record = records[source.key]
            # A prompt counts as it was at the start, so that an edit made meanwhile shows as a change.
            added = {
                name: stored[name] for name in stored if not (name.startswith("prompts/") and name in record.inputs)
            }
            record.inputs, record.finished = dict(sorted((record.inputs | added).items())), True
            record.additions = {cell: made for cell, made in record.additions.items() if not made[0].outdated}
            record.figures = {file: text for file, text in record.figures.items() if file in record.outputs}

    def _stamps(self, sources: list[Saved]) -> dict[str, str]:
        return {source.key: stamp(self.record(source)) for source in sources}

    def _inputs(self, source: Saved, earlier: list[Saved]) -> dict[str, str]:
        own = self._stores(source)
        return own if earlier and source.number != "01" else self.study_files | own

    def _stores(self, source: Saved) -> dict[str, str]:
        return self._hashes(self.run.study, _STORES.get(source.number, []), source.number)

    @cached_property
    def study_files(self) -> dict[str, str]:
        study = self.run.study
        if study.is_file():
            folder, names = study.parent, [path.name for path in (study, answers_path(study), record_path(study))]
        else:
            surveys = validated(read_stated(study), "study.toml").surveys.values()
            folder, names = study, [path.name for path in visible(study) if path.is_file()]
            names += [*_STUDY_FOLDERS, *(survey.path.as_posix() for survey in surveys if survey.path)]
        settings = {"settings": digest(self.run.overrides)} if self.run.overrides else {}
        return dict(sorted((self._hashes(folder, names, "study") | settings).items()))

    def _hashes(self, folder: Path, names: list[str], group: str) -> dict[str, str]:
        """Hash those of these files and folders that the study has. A file is read again only if it was touched."""
        memory = self.results.scratch / "cache" / f"hashes-{group}.json"
        before, now = read_json(memory), {}

        def hash_of(path: Path) -> str:
            stat = path.stat()
            state = digest([str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns])[:24]
            now[state] = before.get(state) or _hash(path, state)
            return now[state]

        hashes = {}
        for name in names:
            path = inside(folder, name)
            if path.is_file():
                hashes[name] = hash_of(path)
            elif path.is_dir() and (files := {within: hash_of(file) for within, file in _files(path)}):
                hashes[f"{name}/"] = digest(files)
        if now != before and (self.results.folder / "manifest.json").is_file():
            write_atomic(memory, json.dumps(now))
        return hashes


@cache
def _hash(path: Path, _state: str) -> str:
    """Before there is a results folder to note it in, a hash is remembered here."""
    return digest_file(path)


def _of_the_study(record: Entry) -> dict[str, str]:
    return {
        name: hash for name, hash in record.inputs.items() if not name.startswith(("prompts/", "replies/", "rubrics/"))
    }


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    for entry in os.scandir(folder):
        if is_hidden(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files(Path(entry.path), f"{prefix}{entry.name}/")
        elif entry.is_file() and os.access(entry.path, os.R_OK):
            yield prefix + entry.name, Path(entry.path)


def _differing(was: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in {*was, *now} if was.get(name) != now.get(name))
