"""What each `collab` command does. Each imports what it needs, so that the others start quickly."""

import argparse
import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils._privacy.git import keep_out_of_git_here
from collab_utils.study import flags
from collab_utils.words import count
from collab_utils.workbook.parameters import CHOICE
from collab_utils.workbook.places import (
    Run,
    checked_settings,
    project_root,
    saved_choice,
    working_root,
)


def run(args: argparse.Namespace) -> int:
    """Run the notebooks on a study."""
    from collab_utils.workbook import kernels, runner

    settings: dict[str, object] = {}
    for setting in args.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} gives no value. Write it as --set {setting}=VALUE.")
        settings[name.strip()] = value.strip()
    settings |= {"LIVE": True} if args.live else {}
    settings |= {"ALLOW_CODE": True} if args.allow_code else {}
    settings |= {"BUDGET": args.budget} if args.budget is not None else {}

    given = {name: settings.pop(name, None) for name in CHOICE}
    run = _run_asked_for(args, given, is_resuming=(args.first or "").zfill(2)[:2] > "01")
    try:
        runner.run_notebooks(run, args.pool, args.first, args.last, settings)
    except kernels.NotebookFailed as failure:
        print(failure, file=sys.stderr)
        return 1
    print(f"Results are in {shown(run.out)}" + ("" if args.last else ". Start with report.html."))
    return 0


def _run_asked_for(args: argparse.Namespace, given: dict[str, Any], *, is_resuming: bool) -> Run:
    """Return the run that the command and notebook 01 describe. One that `is_resuming` keeps the last choices."""
    name, cell, settings = args.study or given["STUDY"], saved_choice(project_root()), None
    run = Run.of(name) if name else Run.named_in(cell) or Run.of("example")
    with contextlib.suppress(InputError):  # a command that names its study does without notebook 01
        if (in_cell := Run.named_in(cell)) and in_cell.study == run.study:
            run, settings = in_cell, cell.get("SETTINGS") or {}
    run = replace(run, out=Path(args.out or given["OUT"] or run.out).resolve(), scheduler=args.scheduler)
    new = checked_settings(given["SETTINGS"]) | flags.overrides(args)
    if is_resuming and not name and settings is None and (last := Run.last()).study != run.study:
        print(f"This runs the example. To go on with your last study: {last.command(f'FROM={args.first}')}")

    before = run.remembered().choices().overrides
    run = run.with_settings(new, settings, keep_choices=is_resuming, fresh=args.fresh)
    if dropped := flags.as_flags({key: value for key, value in before.items() if key not in run.overrides}):
        print(f"The last run read this study with {dropped}, and this one does not.", file=sys.stderr)
    return run


def _run_of(args: argparse.Namespace, out: Path | None = None) -> Run:
    """Return a command's flags, over the choices that the study was last run with."""
    return Run.of(args.study, out).with_settings(flags.overrides(args), fresh=args.fresh)


def check(args: argparse.Namespace) -> int:
    """Say what a study holds, all that is wrong with it, and what it leaves open."""
    from collab_utils.grading.rubrics import rubric_problems

    run = _run_of(args)
    keep_out_of_git_here(run.study)
    report = run.check()
    problems = rubric_problems(report.study) if report.study else []
    if report.draft and (given := run.flags(report.draft)):
        print(f"Read with {given}\n")
    print("\n\n".join([report.text(), *(f"But a rubric needs mending first. {problem}" for problem in problems)]))
    return 2 if report.obstacles or problems else 0


def _new_study_path(name: str) -> Path:
    """A bare name goes under data/, as `collab run` will look for it there."""
    path = Path(name).expanduser()
    return working_root() / "data" / name if name == path.name and not path.exists() else path


def import_(args: argparse.Namespace) -> None:
    """Turn public data into a study, or sort a folder of uploads into one."""
    target = _new_study_path(args.to)
    keep_out_of_git_here(target)
    if args.kind == "collabskill":
        from collab_utils._commands.import_studies import import_collabskill

        import_collabskill(args.source, target)
    elif args.source is None:
        raise InputError(f"collab import {args.kind} reads a folder on this machine. Name it with --from DIR.")
    elif args.kind == "halie":
        from collab_utils._commands.import_studies import import_halie

        import_halie(args.source, target, args.part or "summarization")
    elif args.kind == "folder":
        from collab_utils._commands.import_uploads import import_folder

        keep_out_of_git_here(args.source)
        run = Run.of(args.to).with_settings()
        return print(import_folder(args.source, run.study, accept=args.accept, overrides=run.overrides))
    else:
        from collab_utils._commands.import_tasks import import_task_set

        return print(import_task_set(args.kind, args.source, target, args.per_occupation, args.seed))
    return print(f"Wrote {shown(target)}. Next: collab run {args.to}")


def forget(args: argparse.Namespace) -> int:
    """Erase a person who has withdrawn from a study and its results."""
    from collab_utils._commands import forget as erasure

    def confirm(what: str) -> bool:
        print(what)
        try:
            return args.yes or input("Type yes to erase this for good: ").strip().lower() == "yes"
        except EOFError:
            print("\nThere is nobody to ask. To confirm, add --yes.")
            return False

    run = _run_of(args, *args.out[:1])
    results = args.out + run.results_folders()
    done = erasure.forget(run.study, args.person, confirm=confirm, results=results, overrides=run.overrides)
    print(done.message if done else "Nothing was erased.")
    return 0 if done and not done.left else 1


def export(args: argparse.Namespace) -> None:
    """Write a study's numbers under fresh pseudonyms, for publication."""
    from collab_utils._commands.export import export

    print(export(_run_of(args, args.out), args.to))


def sample(args: argparse.Namespace) -> None:
    """Write a blind sample of work for people to grade, or read their grades back."""
    from collab_utils._commands.sample import read_sample, write_sample
    from collab_utils.study import load_study

    run = Run.of(args.study).with_settings()
    study = load_study(run.study, **run.overrides)
    if args.source:
        added = read_sample(study, args.source, args.grader)
        print(f"Added {args.grader}'s grades of {count(added, 'piece')} of work.")
        if not added:
            print("The sheet has no new score. Has its column score been filled in, and the file saved?")
    elif args.size < 1 or args.seed < 0:
        raise InputError("--size must be 1 or more, and --seed 0 or more.")
    else:
        keep_out_of_git_here(study.path, args.to)
        written = write_sample(study, args.to, args.size, args.seed, args.rubrics)
        print(f"Wrote {count(written, 'piece')} of work to {shown(args.to)}.")
        print(f"Once its grades.csv is filled in: collab sample {args.study} --from {args.to} --grader NAME")


def init(args: argparse.Namespace) -> None:
    """Make a working copy of the notebooks and the example."""
    from collab_utils._commands import starter

    starter.init(args.folder)
