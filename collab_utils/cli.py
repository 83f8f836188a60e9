"""The `collab` command. Each command imports what it needs, so that the others start quickly."""

import argparse
import contextlib
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from collab_utils.errors import InputError
from collab_utils.files import shown
from collab_utils.study import flags
from collab_utils.workbook.places import Run, data_folder, find_study

_STUDY = "a name under data/, a study folder, or one table of sessions"
_TASK_SETS = ("gdpval", "apex", "apex-agents")


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 2 for bad input, 1 if a notebook fails and 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may lack the characters of an id
    args = _parser().parse_args(arguments)
    try:
        return args.command(args) or 0
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"{error.filename or 'A file'}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Stored replies are kept, and the next run sends only what is missing.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("collab", description="Rate AI agents and the people who work with them.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=action.__doc__, description=action.__doc__, allow_abbrev=False)
        added.set_defaults(command=action)
        return added

    run = command("run", _run)
    run.add_argument("study", nargs="?", metavar="STUDY", help=f"{_STUDY} (default: the example)")
    run.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a notebook's parameter")
    run.add_argument("--from", dest="first", metavar="04", help="the first notebook to run")
    run.add_argument("--until", dest="last", metavar="02", help="the last notebook to run")
    run.add_argument("--live", action="store_true", help="send the LLM calls whose replies are missing")
    run.add_argument("--budget", metavar="USD", help="the most that a live run may spend")
    run.add_argument("--out", type=Path, metavar="DIR", help="where results go (default: figures/STUDY)")
    run.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster for the long steps")
    flags.add_flags(run)

    check = command("check", _check)
    check.add_argument("study", metavar="STUDY", help=_STUDY)
    flags.add_flags(check)

    take = command("import", _import)
    take.add_argument("kind", choices=["collabskill", "halie", *_TASK_SETS, "folder"])
    take.add_argument("--from", dest="source", type=Path, metavar="DIR", help="the downloaded folder")
    take.add_argument("--to", required=True, metavar="STUDY", help="a name under data/, or a path")
    take.add_argument("--part", choices=["summarization", "metaphor", "question"], help="halie: which study")
    take.add_argument("--per-occupation", type=int, metavar="N", help="task sets: pick this many at random")
    take.add_argument("--seed", type=int, default=0, help="task sets: of that pick")
    take.add_argument("--accept", action="store_true", help="folder: copy the files as the proposal says")

    forget = command("forget", _forget)
    forget.add_argument("study", metavar="STUDY", help=_STUDY)
    forget.add_argument("person", metavar="PERSON", help="their human_id")
    forget.add_argument("--yes", action="store_true", help="erase without asking")
    forget.add_argument("--out", type=Path, action="append", default=[], metavar="DIR", help="other results to clear")
    flags.add_flags(forget)

    export = command("export", _export)
    export.add_argument("study", metavar="STUDY", help=_STUDY)
    export.add_argument("--to", type=Path, required=True, metavar="DIR", help="a new folder")
    export.add_argument("--out", type=Path, metavar="DIR", help="where the study's results are, if not in figures/")
    flags.add_flags(export)

    sample = command("sample", _sample)
    sample.add_argument("study", metavar="STUDY", help=_STUDY)
    way = sample.add_mutually_exclusive_group(required=True)
    way.add_argument("--to", type=Path, metavar="DIR", help="write a sample to this new folder")
    way.add_argument("--from", dest="source", type=Path, metavar="DIR", help="add a filled-in sample to grades.csv")
    sample.add_argument("--size", type=int, default=40, metavar="N", help="pieces of work (default: 40)")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--rubrics", choices=["generated", "official"], default="generated", help="as for the judges")
    sample.add_argument("--grader", default="grader-1", help="who filled it in")

    command("init", _init).add_argument("folder", type=Path, metavar="DIR")
    command("snapshot", _snapshot)
    return parser


def _run(args: argparse.Namespace) -> int:
    """Run the notebooks on a study."""
    from collab_utils import runner
    from collab_utils.workbook import parameters
    from collab_utils.workbook.places import NOTEBOOKS, project_root

    settings: dict[str, object] = {}
    for setting in args.set:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--set {setting} gives no value. Write it as --set {setting}=VALUE.")
        settings[name.strip()] = value.strip()
    settings |= {"LIVE": True} if args.live else {}
    settings |= {"BUDGET": args.budget} if args.budget is not None else {}

    in_cell = parameters.in_cell(project_root() / "notebooks" / NOTEBOOKS["01"]).get("STUDY")
    chosen = args.study or settings.get("STUDY") or in_cell
    settings.pop("STUDY", None)
    steps = runner.steps_between(args.first, args.last)
    run = Run.of(str(chosen or "example"), args.out, overrides=flags.overrides(args), scheduler=args.scheduler)
    if not chosen and steps[0] > "01" and (last := Run.current()).study != run.study:
        print(f"This runs the example. To go on with your last study: {last.command(f'FROM={steps[0]}')}")
    try:
        runner.run_notebooks(run, steps, settings)
    except runner.NotebookFailed as failure:
        print(failure, file=sys.stderr)
        return 1
    print(f"Results are in {shown(run.out)}" + (". Start with report.html." if steps[-1] == "06" else ""))
    return 0


def _check(args: argparse.Namespace) -> int:
    """Say what a study holds, and all that is wrong with it."""
    from collab_utils.grading.rubric_writing import rubric_problems
    from collab_utils.study.check import check_study

    report = check_study(find_study(args.study), **flags.overrides(args))
    problems = rubric_problems(report.study) if report.study else []
    print("\n\n".join([report.text(), *(f"But a rubric needs mending first. {problem}" for problem in problems)]))
    return 0 if report.study and not problems else 2


def _new_study_path(name: str) -> Path:
    """A bare name goes under data/, as `collab run` will look for it there."""
    path = Path(name).expanduser()
    return data_folder() / name if name == path.name and not path.exists() else path


def _import(args: argparse.Namespace) -> None:
    """Turn public data into a study, or sort a folder of uploads into one."""
    target = _new_study_path(args.to)
    if args.kind == "collabskill":
        from collab_utils.importers.collabskill import import_collabskill

        import_collabskill(args.source, target)
    elif args.source is None:
        raise InputError(f"collab import {args.kind} reads a folder on this machine. Name it with --from DIR.")
    elif args.kind == "halie":
        from collab_utils.importers.halie import import_halie

        import_halie(args.source, target, args.part or "summarization")
    elif args.kind == "folder":
        from collab_utils.importers.folder import import_folder

        return print(import_folder(args.source, find_study(args.to), accept=args.accept))
    else:
        from collab_utils.importers.task_sets import import_task_set

        return print(import_task_set(args.kind, args.source, target, args.per_occupation, args.seed))
    return print(f"Wrote {shown(target)}. Next: collab run {args.to}")


def _forget(args: argparse.Namespace) -> None:
    """Erase a person who has withdrawn from a study and its results."""
    from collab_utils.lifecycle.forget import forget

    def confirm(what: str) -> bool:
        print(what)
        try:
            return args.yes or input("Type yes to erase this for good: ").strip().lower() == "yes"
        except EOFError:
            print("\nThere is nobody to ask. To confirm, add --yes.")
            return False

    study, results = find_study(args.study), [path.resolve() for path in args.out]
    with contextlib.suppress(InputError):  # outside a working copy there is no default folder
        results.append(Run.of(args.study).out)
        results += [last.out] if (last := Run.current()).study == study else []
    print(
        forget(
            study, args.person, confirm=confirm, results=list(dict.fromkeys(results)), overrides=flags.overrides(args)
        )
    )


def _export(args: argparse.Namespace) -> None:
    """Write a study's numbers under fresh pseudonyms, for publication."""
    from collab_utils.lifecycle.export import export

    print(export(Run.of(args.study, args.out, overrides=flags.overrides(args)), args.to))


def _sample(args: argparse.Namespace) -> None:
    """Write a blind sample of work for people to grade, or read their grades back."""
    from collab_utils.grading.blind_sample import read_sample, write_sample
    from collab_utils.study import load_study

    study = load_study(find_study(args.study))
    if args.source:
        print(f"Added {args.grader}'s grades of {read_sample(study, args.source, args.grader)} pieces of work.")
    elif args.size < 1 or args.seed < 0:
        raise InputError("--size must be 1 or more, and --seed 0 or more.")
    else:
        count = write_sample(study, args.to, args.size, args.seed, args.rubrics)
        print(f"Wrote {count} pieces of work to {shown(args.to)}.")
        print(f"Once its grades.csv is filled in: collab sample {args.study} --from {args.to} --grader NAME")


def _init(args: argparse.Namespace) -> None:
    """Make a working copy of the notebooks and the example."""
    from collab_utils.workbook.working_copy import init

    copied, kept = init(args.folder)
    print(f"Copied {copied} files to {shown(args.folder)}" + (f", and left {kept} that were there." if kept else "."))
    print("Next, in that folder: collab run")


def _snapshot(args: argparse.Namespace) -> None:
    """Refresh the outputs saved in notebooks/, from a run on the example."""
    from collab_utils.runner import snapshot

    snapshot()


if __name__ == "__main__":
    sys.exit(main())
