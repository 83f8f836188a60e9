"""The `collab` command: its arguments, and how it ends."""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from collab_utils._errors import InputError

_STUDY = "a name under data/, a study folder, or one table of sessions"
_PARAMETER = re.compile(r"[A-Z][A-Z0-9_]*=")


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 2 for bad input, 1 if a notebook fails or an erasure is not whole, and 130 on Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console may lack the characters of an id
    atexit.register(gc.freeze)  # or Python's last act is to walk through all that was imported
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with ExitStack() as at_the_end:
            with _ending_at_once_on_ctrl_c():
                pool = None
                if "run" in arguments[:1]:
                    from collab_utils.workbook.kernels import Pool

                    pool = at_the_end.enter_context(closing(Pool()))
                    pool.start(1)  # it starts while this process loads its own libraries
                args = _parsed(arguments)
            args.pool = pool
            return args.command(args) or 0
    except SystemExit as usage:
        return int(usage.code or 0)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except OSError as error:
        print(f"{error.filename or 'A file'}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Interrupted. Stored replies are kept, and the next run sends only what is missing.", file=sys.stderr)
        return 130


@contextmanager
def _ending_at_once_on_ctrl_c() -> Iterator[None]:
    """While pandas loads there is nothing to tidy, and an interrupted import can end in any error."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def _parsed(arguments: Sequence[str]) -> argparse.Namespace:
    """`collab run` takes a parameter as make does, so that advice such as "add LIVE=1" holds for both."""
    parser = _parser()
    args, others = parser.parse_known_args(arguments)
    is_run = "set" in args
    if (
        is_run
        and _PARAMETER.match(word := args.study or "")
        and not (Path(word).exists() or Path("data", word).exists())
    ):
        args.study, others = None, [word, *others]
    for word in others:
        if not (is_run and _PARAMETER.match(word)):
            parser.error(f"unrecognized argument: {word}")
        args.set.append(word)
    return args


def _parser() -> argparse.ArgumentParser:
    from collab_utils._commands import actions
    from collab_utils.study.flags import add_flags

    parser = argparse.ArgumentParser("collab", description="Rate AI agents and the people who work with them.")
    parsers = parser.add_subparsers(required=True, metavar="COMMAND")

    study, settings = argparse.ArgumentParser(add_help=False), argparse.ArgumentParser(add_help=False)
    study.add_argument("study", metavar="STUDY", help=_STUDY)
    settings.add_argument("--fresh", action="store_true", help="do without the saved answers and earlier choices")
    add_flags(settings)

    def command(
        name: str, action: Callable[..., int | None], *parents: argparse.ArgumentParser
    ) -> argparse.ArgumentParser:
        about = action.__doc__
        added = parsers.add_parser(name, help=about, description=about, parents=parents, allow_abbrev=False)
        added.set_defaults(command=action)
        return added

    run = command("run", actions.run, settings)
    run.add_argument("study", nargs="?", metavar="STUDY", help=f"{_STUDY} (default: the example)")
    run.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a notebook's parameter")
    run.add_argument("--from", dest="first", metavar="04", help="run this notebook, and those that are stale")
    run.add_argument("--until", dest="last", metavar="02", help="the last notebook to run")
    run.add_argument("--live", action="store_true", help="send the LLM calls whose replies are missing")
    run.add_argument("--budget", metavar="USD", help="the most that a live run may spend")
    run.add_argument("--allow-code", action="store_true", help="let a judge with tools run Python, in a sandbox")
    run.add_argument("--out", type=Path, metavar="DIR", help="where results go (default: figures/STUDY)")
    run.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster for the long steps")

    command("check", actions.check, study, settings)

    take = command("import", actions.import_)
    take.add_argument("kind", choices=["collabskill", "halie", "gdpval", "apex", "apex-agents", "folder"])
    take.add_argument("--from", dest="source", type=Path, metavar="DIR", help="the downloaded folder")
    take.add_argument("--to", required=True, metavar="STUDY", help="a name under data/, or a path")
    take.add_argument("--part", choices=["summarization", "metaphor", "question"], help="halie: which study")
    take.add_argument("--per-occupation", type=int, metavar="N", help="task sets: pick this many at random")
    take.add_argument("--seed", type=int, default=0, help="task sets: of that pick")
    take.add_argument("--accept", action="store_true", help="folder: copy the files as the proposal says")

    forget = command("forget", actions.forget, study, settings)
    forget.add_argument("person", metavar="PERSON", help="their human_id")
    forget.add_argument("--yes", action="store_true", help="erase without asking")
    forget.add_argument(
        "--out", type=Path, action="append", default=[], metavar="DIR", help="results outside the project"
    )

    export = command("export", actions.export, study, settings)
    export.add_argument("--to", type=Path, required=True, metavar="DIR", help="a new folder")
    export.add_argument("--out", type=Path, metavar="DIR", help="where the study's results are, if not in figures/")

    sample = command("sample", actions.sample, study)
    way = sample.add_mutually_exclusive_group(required=True)
    way.add_argument("--to", type=Path, metavar="DIR", help="write a sample to this new folder")
    way.add_argument("--from", dest="source", type=Path, metavar="DIR", help="add a filled-in sample to grades.csv")
    sample.add_argument("--size", type=int, default=40, metavar="N", help="pieces of work (default: 40)")
    sample.add_argument("--seed", type=int, default=0)
    sample.add_argument("--rubrics", choices=["generated", "official"], default="generated", help="as for the judges")
    sample.add_argument("--grader", default="grader-1", help="who filled it in")

    command("init", actions.init).add_argument("folder", type=Path, metavar="DIR")
    return parser


if __name__ == "__main__":
    sys.exit(main())
