"""Run notebooks as `make` would: those asked for and those that are stale, each once all that it builds on is done."""

import contextlib
import io
import os
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, cast

import pyarrow as pa

from collab_utils._errors import InputError
from collab_utils._files import read_json, require_closed, shown
from collab_utils._long_steps import alone_in, wait_for
from collab_utils._privacy.git import keep_out_of_git
from collab_utils.grading.llm import REPLAY_ONLY
from collab_utils.words import joined
from collab_utils.workbook import handover, kernels, parameters, report
from collab_utils.workbook.kernels import Pool
from collab_utils.workbook.places import NOTEBOOK_VARIABLE, RUN_VARIABLE, Run
from collab_utils.workbook.results import REPORT
from collab_utils.workbook.sources import OURS, Saved
from collab_utils.workbook.stamps import Status

SPENT = "spent.json"  # where a notebook's kernel leaves what its calls have cost
_SMALL_STUDY = 20_000  # sessions
_IN_LAB = Pool()  # a kernel ends with the process that started it


@dataclass(frozen=True)
class Job:
    """A notebook to run, with the values to inject. One that was not `asked` for is skipped unless it is stale."""

    source: Saved
    values: dict[str, Any]
    asked: bool = False

    @property
    def is_live(self) -> bool:
        return bool(self.values.get("LIVE"))


def run_notebooks(run: Run, pool: Pool, first: str | None, last: str | None, settings: Mapping[str, Any]) -> None:
    """Run all up to `last`; or, given a `first`, that one and those that are stale. All is checked beforehand."""
    status = Status(run)
    wanted = _between(status.notebooks, first, last)
    included = status.notebooks[: status.notebooks.index(wanted[-1]) + 1]
    parameters.check(status.notebooks, included, settings)

    def job(source: Saved) -> Job:
        given = {name: value for name, value in settings.items() if source in wanted or name not in parameters.CONSENT}
        is_first = source in wanted and (first is None or source.number == wanted[0].number)
        values = parameters.injected(source, given if is_first else status.from_commands(source) | given)
        return Job(source, values, asked=is_first or bool(given.keys() & source.parameters.keys()))

    keep_out_of_git(run.root, run.study, run.out)
    with report.marked_if_refused(run):
        run, study = handover.ingest(run)
    subject, flags, status = report.Subject.of(study), run.flags(study), Status(run)
    del study  # each kernel has its own copy, and a large one fills the memory
    pa.default_memory_pool().release_unused()
    jobs = _needed(status, [job(source) for source in included])
    require_closed(run.out / name for job in jobs for name in status.record(job.source).outputs)
    with alone_in(run.out / "run", wait=False):
        print(f"Study: {subject.name}{' (simulated)' * subject.config.simulated}, {shown(run.study)}", flush=True)
        if flags:
            print(f"Read with {flags}", flush=True)
        run.remember()
        with _then_published(run, subject):
            _Build(run, jobs, subject.sessions, pool).complete()
            _remove_old_files(Status(run), [job.source for job in jobs])


def catch_up(run: Run, subject: report.Subject, earlier: list[Saved]) -> None:
    """Bring notebooks up to date, for one that is being run by hand. None of them may send."""
    with alone_in(run.out / "run", wait=True):
        status = Status(run)
        jobs = [Job(source, parameters.injected(source, status.from_commands(source))) for source in earlier]
        if jobs := _needed(status, jobs):
            print("Bringing earlier notebooks up to date, from stored replies only:", flush=True)
            with _then_published(run, subject), _warm_pool(subject.sessions) as pool:
                _Build(run, jobs, subject.sessions, pool).complete()


@contextlib.contextmanager
def _warm_pool(sessions: int) -> Iterator[Pool]:
    """Leave one kernel running for the next prior that is tried, unless the study that it holds is large."""
    spared = 0
    try:
        yield _IN_LAB
        spared = int(sessions <= _SMALL_STUDY)
    finally:
        _IN_LAB.close(spare=spared)


@contextlib.contextmanager
def _then_published(run: Run, subject: report.Subject) -> Iterator[None]:
    """Mark the report first, in case of a kill or a full disk. Write it afterwards, even after a failure."""
    report.mark(
        run, "A run has begun and not ended, so the tables beside this page may be newer. If it was stopped, run again."
    )
    try:
        yield
    except BaseException:
        with contextlib.suppress(InputError, OSError):  # the first failure is the one to tell of
            report.publish(run, subject)
        raise
    report.publish(run, subject)


def _between(sources: list[Saved], first: str | None, last: str | None) -> list[Saved]:
    """Return the notebooks from one number or name to another."""

    def places(text: str) -> list[int]:
        found = [i for i, s in enumerate(sources) if text.zfill(2) in (s.number, s.name, s.path.stem)]
        if not found:
            raise InputError(f"There is no notebook {text}. Give a number from 01 to {sources[-1].number}.")
        return found

    start, end = places(first)[0] if first else 0, places(last)[-1] if last else len(sources) - 1
    if start > end:
        raise InputError(f"A run from {first} until {last} has no notebook in it. Swap the two.")
    return sources[start : end + 1]


def _needed(status: Status, jobs: list[Job]) -> list[Job]:
    """Return the jobs that were asked for or are stale, and those that build on them."""
    needed: dict[Saved, Job] = {}
    for job in jobs:
        if not (job.asked or status.why_stale(job.source) or needed.keys() & set(status.upstream(job.source))):
            continue
        if not job.asked and _is_in_a_study(job.source.path.resolve(), status.run):
            raise InputError(
                f"{shown(job.source.path)} is out of date, but it lies inside a study, so it is not run unasked. "
                "Run it yourself, or keep the notebooks and the study in separate folders."
            )
        if status.has_unsaved_edit(job.source):
            print(_about_unsaved(status, job.source), file=sys.stderr)
        needed[job.source] = job
    return list(needed.values())


def _about_unsaved(status: Status, source: Saved) -> str:
    typed = status.unsaved_parameters(source)
    edit = joined(f"{name} = {value!r}" for name, value in typed.items()) or "an edit"
    saved = joined(f"{name} = {source.parameters[name]!r}" for name in typed)
    return (
        f"{source.name} last ran with {edit}, which is not saved. So it runs with {saved or 'its saved code'}. "
        "To keep your change, save that notebook, and run this one again."
    )


def _is_in_a_study(path: Path, run: Run) -> bool:
    return any(folder in (run.study, run.root / "data") or (folder / "study.toml").is_file() for folder in path.parents)


def _remove_old_files(status: Status, done: list[Saved]) -> None:
    """Remove what these notebooks no longer write, and what deleted ones wrote. A cell never does this."""
    present = {source.key for source in status.notebooks}
    with status.results.editing() as records:
        for key in [key for key in records if key not in present and not key.startswith("drafts/")]:
            gone = records.pop(key)
            status.results.remove(set(gone.outputs + gone.outdated) - {REPORT})
        for record in (records[source.key] for source in done):
            status.results.remove(record.outdated)
            record.outdated = []


def kernels_at_once(sessions: int) -> int:
    """Return one for each core, as far as memory allows: each holds the study. No more than three can be kept busy."""
    return 1 if sessions > 500_000 else 2 if sessions > _SMALL_STUDY or (os.cpu_count() or 1) < 3 else 3


class _Build:
    """Runs jobs on a few kernels. Of those that are ready, the one that most others wait for goes first."""

    def __init__(self, run: Run, jobs: list[Job], sessions: int, pool: Pool) -> None:
        self._run, self._jobs, self._pool = run, jobs, pool
        self._is_live = any(job.is_live for job in jobs)
        status, sources = Status(run), [job.source for job in jobs]
        # A live run takes them in turn, so that each knows what is left of the budget.
        self._before = {
            source: set(sources[:place]) & set(sources if self._is_live else status.upstream(source))
            for place, source in enumerate(sources)
        }
        is_a_chain = all(len(self._before[source]) == place for place, source in enumerate(sources))
        self._at_once = 1 if is_a_chain else kernels_at_once(sessions)
        self._running: dict[futures.Future[None], tuple[Job, kernels.Kernel]] = {}
        self._stderr, self._spent, self._began = cast(TextIO, _EachLineOnce()), 0.0, time.perf_counter()

    def complete(self) -> None:
        """Run all the jobs, and raise the error of the first to fail. Nothing starts after a failure."""
        waiting = sorted(self._jobs, key=lambda job: -sum(job.source in before for before in self._before.values()))
        done, errors = set[Saved](), list[BaseException]()
        self._pool.start(self._at_once if waiting else 0)
        with futures.ThreadPoolExecutor(self._at_once) as threads:
            try:
                while self._running or (waiting and not errors):
                    ready = [job for job in waiting if self._before[job.source] <= done and not errors]
                    for job in ready[: self._at_once - len(self._running)]:
                        waiting.remove(job)
                        kernel = self._pool.take(new=not _is_ours(job))
                        self._running[threads.submit(self._execute, job, kernel)] = job, kernel
                    # On Windows, a wait without an end cannot be interrupted.
                    for ended in futures.wait(self._running, 0.1, futures.FIRST_COMPLETED).done:
                        job, kernel = self._running.pop(ended)
                        done.add(job.source)
                        errors += filter(None, [ended.exception()])
                        if _is_ours(job) and not errors:
                            self._pool.put_back(kernel)
                        else:  # a user's own notebook may have changed anything
                            kernel.close()
            except KeyboardInterrupt:
                self._stop()
                raise
        if errors:
            raise errors[0]

    def _stop(self) -> None:
        """Paid calls that are in flight are waited for, until a second Ctrl-C."""
        try:
            for ended, (_, kernel) in self._running.items() if self._is_live else []:
                kernel.interrupt()
                wait_for(ended)
        finally:
            for _, kernel in self._running.values():
                kernel.kill()
                self._pool.put_back(kernel)  # to be closed with the others

    def _execute(self, job: Job, kernel: kernels.Kernel) -> None:
        status, source, values = Status(self._run), job.source, dict(job.values)
        why = "" if job.asked else status.why_stale(source)
        if not job.asked and not why:
            return
        if values.get("BUDGET") is not None:
            values["BUDGET"] = max(0.0, values["BUDGET"] - self._spent)
        bill = status.results.scratch / source.path.stem / SPENT
        bill.unlink(missing_ok=True)

        variables = {RUN_VARIABLE: self._run.as_text(), NOTEBOOK_VARIABLE: source.name}
        variables |= {} if job.is_live else {REPLAY_ONLY: "1"}
        status.open(source, source.parameters | values, source.after, by_hand=False)
        kernel.execute(source, status.results.scratch / source.name, values, variables, self._stderr)
        Status(self._run).finish(source)
        self._spent += read_json(bill) or 0
        seconds = time.perf_counter() - self._began
        reason = f"  (why it ran: {why})" if why else ""
        print(f"  {source.name:<30}done at {seconds:5.1f} s{reason}\n", end="", flush=True)


def _is_ours(job: Job) -> bool:
    return job.source.path.stem in OURS


class _EachLineOnce(io.StringIO):
    """Passes the notebooks' warnings on to the terminal. A progress bar redraws its line, and so passes as it is."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def write(self, text: str) -> int:
        for line in [text] if "\r" in text else text.splitlines(keepends=True):
            if line not in self._seen or line.isspace():
                sys.stderr.write(line)
            self._seen.add(line)
        sys.stderr.flush()
        return len(text)
