"""Each version of a rubric that judges were asked about, so that old scores can be shown beside new ones."""

from collections.abc import Mapping
from pathlib import Path

from collab_utils._files import as_json, write_atomic
from collab_utils.grading.rubric import Rubric, read_rubric
from collab_utils.study import Study
from collab_utils.study.ids import folder_name


def _folder(study: Study, task_id: str) -> Path:
    return study.file("replies", "rubric-versions", folder_name(task_id))


def _newest_first(study: Study, task_id: str) -> list[Path]:
    return sorted(_folder(study, task_id).glob("[0-9]*.json"), reverse=True)


def _same(a: Rubric, b: Rubric) -> bool:
    return (a.criteria(), a.advice()) == (b.criteria(), b.advice())


def remember(study: Study, rubrics: Mapping[str, Rubric]) -> None:
    for task_id, rubric in rubrics.items():
        versions = _newest_first(study, task_id)
        if not versions or not _same(read_rubric(versions[0]), rubric):
            number = int(versions[0].stem) + 1 if versions else 1
            write_atomic(_folder(study, task_id) / f"{number:04}.json", as_json(rubric.model_dump(exclude_none=True)))


def versions(study: Study, task_id: str) -> list[Rubric]:
    """Return the versions of a task's rubric, newest first."""
    return [read_rubric(path) for path in _newest_first(study, task_id)]


def previous(study: Study, rubrics: Mapping[str, Rubric]) -> dict[str, Rubric]:
    """Return, for each task that has one, the latest version that differs from today's."""
    others = {
        task: [old for old in versions(study, task) if not _same(old, rubric)] for task, rubric in rubrics.items()
    }
    return {task: olds[0] for task, olds in others.items() if olds}
