"""`collab forget`: erase a person who has withdrawn, from a study and from all that was computed from it."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from collab_utils._commands.copies import checkpoint_steps, notebook_steps, project_files, sample_steps
from collab_utils._commands.leaver import (
    Leaver,
    Step,
    edit_shared,
    erase_uploads,
    erasing,
    find_replies,
    remove,
    setting_steps,
)
from collab_utils._commands.own_rows import row_steps
from collab_utils._commands.proposal import proposal_path, read_proposal
from collab_utils._commands.traces import is_in_file, trace_mark, traces, unsearchable
from collab_utils._errors import InputError
from collab_utils._files import DRAFT, require_closed, shown
from collab_utils._line_ends import digests
from collab_utils._long_steps import alone_in
from collab_utils._privacy.withdrawn import read_withdrawn, record_path
from collab_utils.documents import files_in
from collab_utils.study.answers import answers_path
from collab_utils.study.findings import listed, quoted
from collab_utils.study.loading import check_study
from collab_utils.workbook.results import LOCKS, Results

_NAMES_SHOWN = 20
_OUTSIDE_THE_PROJECT = """\
Outside the project, and left for you to erase:
  the original uploads, and the survey platform's own records
  what was sent to the LLM providers
  git history, backups, the trash, and the version history of a synced folder
  exports, samples for graders and results that were written or copied elsewhere
  notebooks that are open, which Jupyter may save again"""
_NOT_ALL = """\
Not all is erased. These files may be someone else's too, so they are left to you:
{}Edit or delete each that is about them, and run this command again."""
_HOUSEKEEPING = (*LOCKS, "study.txt")


class Erasure(NamedTuple):
    message: str
    left: dict[Path, str]  # the files that may still hold something of theirs, each with why


def forget(
    study: Path,
    person: str,
    *,
    confirm: Callable[[str], bool],
    results: list[Path],
    overrides: Mapping[str, Any] = {},
) -> Erasure | None:
    """Erase a person if `confirm` agrees to the list of what would go. None: it did not.

    `results` are results folders besides the project's, and `overrides` the settings that the study is read with.
    """
    study = study.expanduser().resolve()
    named = {folder.resolve() for folder in results if folder.exists()}
    in_project = {path.parent.resolve() for path in project_files() if path.name == "manifest.json"}
    own: dict[Path, Results] = {}
    for folder in sorted(named | in_project):
        with contextlib.suppress(InputError):  # it is not this study's
            own[folder] = Results(folder, study)
    others = sorted(named.difference(own))
    remarks = [f"{shown(folder)} does not hold this study's results, so it is left alone." for folder in others]
    with contextlib.ExitStack() as locks:
        for folder in filter(Path.is_dir, [study / "replies", *(each.scratch for each in own.values())]):
            locks.enter_context(alone_in(folder, wait=False))  # a run would write the person back
        leaver, left = Leaver(study, person, overrides), dict[Path, str]()
        steps = list(_steps(leaver, own, left))
        for path, ids in leaver.near_duplicates().items():
            left[path] = f"has rows under a near-duplicate name, which stay: {listed(ids, _NAMES_SHOWN)}"
        known_to_stay = [f"{shown(path)} {why}." for path, why in left.items()]
        to_erase = [f"  {step.what}" for step in steps if step.what] or ["  nothing: it is all gone already"]
        plan = [f"To forget {quoted(person)}, this will erase:", *to_erase, *known_to_stay, *remarks]
        if not confirm("\n".join(plan)):
            return None
        for step in steps:
            step.do()

    own_paths = (path for top in (study, answers_path(study), *own) for path in (top, *top.rglob("*")))
    left = traces(leaver, sorted(filter(Path.is_file, {*own_paths, *project_files()}))) | left
    read_withdrawn(study).adding("trace", (trace_mark(leaver, path) for path in left)).save(study)
    if problems := check_study(study, **overrides).problems:
        remarks += ["Without their rows, the study needs mending:", *problems]
    kept_out = f"{shown(record_path(study))} keeps them out from now on. Run the study again for new results."
    files_left = "".join(f"  {shown(path)} {why}\n" for path, why in left.items())
    outcome = _NOT_ALL.format(files_left) if left else "Erased."
    return Erasure("\n".join([outcome, kept_out, *remarks, _OUTSIDE_THE_PROJECT]), left)


def _steps(leaver: Leaver, results: dict[Path, Results], left: dict[Path, str]) -> Iterator[Step]:
    """Yield the steps in an order that is safe to interrupt, and add to `left` what is known to stay.

    First their files' hashes are recorded, since some are known only from replies. Then the replies are deleted, while
    the rows by which they are found still load. Then the person is recorded, so the study loads without their rows.
    """
    study, folders = leaver.after, leaver.folders()
    files = [path for folder in folders for path in files_in(folder)]
    require_closed(files)
    hashes = {hash for file in files for hash in digests(file)}
    replies = find_replies(leaver, hashes)
    hashes |= replies.files
    uploads = [upload for upload in read_proposal(study) if leaver.owns_upload(upload, hashes)]
    hashes |= {upload.sha256 for upload in uploads}
    in_project = project_files()
    if len(study.sessions) < len(leaver.before.sessions):
        left |= dict.fromkeys(replies.untraceable, "is an old reply that does not say whose work it is about")
        left |= unsearchable(leaver, in_project)

    # Executed notebooks go with the results, and a notebook that someone handed in is their work.
    cleared = [study.path]
    for each in results.values():
        cleared.append(each.scratch)
        yield from _result_steps(each, leaver)
    elsewhere = [path for path in in_project if not any(map(path.is_relative_to, cleared))]
    yield from notebook_steps(leaver, elsewhere)
    yield from checkpoint_steps(leaver, elsewhere)
    yield from sample_steps(leaver, elsewhere, hashes)
    yield from erasing("files left by interrupted writes", _drafts(leaver, results))
    yield Step("", lambda: leaver.earlier.adding("file", hashes).save(study.path))
    yield from erasing("replies about their work and logs", replies.own)
    yield from erasing("their sessions' ids in replies that others share, which stay", replies.shared, edit_shared)
    yield Step("", lambda: leaver.record.adding("file", hashes).save(study.path))
    if folders:
        yield Step(f"{', '.join(map(shown, folders))}, with files: {len(files):,}", lambda: remove(folders))
    yield from erasing(f"rows of {shown(proposal_path(study))}", uploads, functools.partial(erase_uploads, study))
    yield from setting_steps(leaver)
    yield from row_steps(leaver)


def _drafts(leaver: Leaver, results: Iterable[Path]) -> list[Path]:
    """Return the half-written files. One beside a lone table may be another study's, so it must name the person."""
    study = leaver.after.path
    found = [path for folder in (study, *results) for path in folder.rglob(".*.part")]
    found += [path for path in study.parent.glob(".*.part") if study.is_file() and is_in_file(leaver, path)]
    return [path for path in found if DRAFT.fullmatch(path.name)]


def _result_steps(results: Results, leaver: Leaver) -> Iterator[Step]:
    """Everyone's rating depends on everyone's sessions, so all that was computed goes."""
    cached = [path for path in results.scratch.glob("*") if path.name not in _HOUSEKEEPING]
    checkpoints = list(results.folder.rglob(".ipynb_checkpoints"))

    require_closed(results.folder.rglob("*.csv"))

    def clear() -> None:
        with results.editing():
            results.settings = leaver.without_them(results.settings)
        results.clear()
        remove([*cached, *checkpoints])

    if results.records or cached or checkpoints:
        yield Step(f"all results, executed notebooks and caches in {shown(results.folder)}", clear)
