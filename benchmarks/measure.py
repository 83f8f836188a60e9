"""Time and peak memory of a piece of work, each in a process of its own, and the rows that report them."""

import contextlib
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from subprocess import PIPE, TimeoutExpired
from typing import Any, NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[1]
_MB = 2**20 if sys.platform == "darwin" else 2**10  # the unit of ru_maxrss differs


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    result: Any = None

    def __str__(self) -> str:
        taken = f"{self.seconds:,.1f} s" if self.seconds >= 1 else f"{1000 * self.seconds:.3g} ms"
        return f"{taken}, {self.megabytes:,.0f} MB" if self.megabytes else taken


class Row(NamedTuple):
    work: str
    ours: Measured
    beside: str
    theirs: Measured | None
    finding: str
    target: str
    met: bool | None  # None where the peer is missing

    def __str__(self) -> str:
        peer = f"{self.beside}: {self.theirs or 'missing'}" if self.beside else ""
        verdict = {True: "met", False: "**missed**", None: "not measured"}[self.met]
        return f"| {self.work} | {self.ours} | {peer} | {self.finding} | {self.target}: {verdict} |"


def _in_child(prepare: Callable[..., Callable[[], Any]], arguments: Sequence[Any], repeats: int) -> Measured:
    work, times = prepare(*arguments), []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return Measured(min(times), _peak_megabytes(), result)


def _peak_megabytes() -> float:
    if (status := Path("/proc/self/status")).exists():  # on Linux, getrusage remembers the parent's peak
        return int(status.read_text(encoding="ascii").partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MB


def function(prepare: Callable[..., Callable[[], Any]], *arguments: Any, repeats: int = 1) -> Measured:
    """Time what `prepare(*arguments)` returns, at its best of `repeats`. Memory is the whole process's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(_in_child, prepare, arguments, repeats).result()


def _held(process: psutil.Process) -> int:
    """On Linux, a page that forks share counts once among them."""
    if not (rollup := Path(f"/proc/{process.pid}/smaps_rollup")).exists():
        return int(process.memory_info().rss)
    return 2**10 * int((rollup.read_text(encoding="ascii").partition("Pss:")[2].split() or "0")[0])


def command(*words: object, folder: Path = ROOT, **variables: str) -> Measured:
    """Time a whole command. Memory is the most that all its processes held at once, looked at four times a second."""
    arguments, peak = [str(word) for word in words], 0
    start = time.perf_counter()
    process = psutil.Popen(arguments, cwd=folder, env=os.environ | variables, stdout=PIPE, stderr=PIPE, text=True)
    while True:
        with contextlib.suppress(psutil.Error, OSError):  # one of them has just ended
            peak = max(peak, sum(map(_held, [process, *process.children(recursive=True)])))
        with contextlib.suppress(TimeoutExpired):  # more often, the looking would slow what it measures
            output, errors = process.communicate(timeout=0.25)
            break
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{output}{errors}")
    return Measured(time.perf_counter() - start, peak / 2**20, output)


def in_turns(*sides: Callable[[], Measured], rounds: int = 3) -> list[Measured]:
    """Return each side's best. They alternate, so that a slow spell of the machine cannot fall on one alone."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [min(side, key=lambda measured: measured.seconds) for side in zip(*turns, strict=True)]


def slower(work: str, ours: Measured, beside: str, theirs: Measured, most: float) -> Row:
    """Report what a piece of work costs, in multiples of a barer one."""
    ratio = ours.seconds / theirs.seconds
    return Row(
        work, ours, beside, theirs, f"{ratio:.{1 if ratio > 5 else 2}f}× the time", f"at most {most:g}×", ratio <= most
    )


def faster(
    work: str, ours: Measured, beside: str, theirs: Measured | None, times: float, gap: float, within: float
) -> Row:
    """Report a speed-up, which counts only if the two results are no more than `within` apart."""
    target = f"{times:g}× faster" if times > 1 else "no slower"
    if theirs is None:
        return Row(work, ours, beside, None, "", target, None)
    ratio = theirs.seconds / ours.seconds
    finding = f"{ratio:,.{0 if ratio > 10 else 1}f}× faster; " + (
        f"results differ by {gap:.0e}" if gap else "same results"
    )
    return Row(work, ours, beside, theirs, finding, target, bool(ratio >= times and gap <= within))
