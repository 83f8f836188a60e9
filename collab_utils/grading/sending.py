"""Send questions concurrently, try again within bounds, and store every reply as it arrives."""

import asyncio
import contextlib
import datetime
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tqdm import tqdm

from collab_utils._errors import InputError
from collab_utils._files import digest, shown
from collab_utils._long_steps import wait_for
from collab_utils._reading import reader_version
from collab_utils.grading import cost, provider
from collab_utils.grading.provider import Completion, destination
from collab_utils.grading.questions import InvalidReply, Material, Question
from collab_utils.grading.store import Record, Store
from collab_utils.study.config import Grading

INVALID_TRIES = 3  # each of these is paid for
BUSY_TRIES = 6
FAILURES_IN_A_ROW = 5  # different pieces of work, after which the fault is the model's
FIRST_WAIT_S = 0.5  # doubles with each try
LONGEST_WAIT_S = 600
FIRST_CALL_S = 10  # how long other calls wait for the first one to a model


@dataclass
class _Line:
    """What the calls to one model share."""

    opened: bool = False
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    answers: int = 0
    quiet_until: float = 0.0
    failures: dict[str, str] = field(default_factory=dict)  # why each material has failed since the last valid reply


class _Fault(NamedTuple):
    reason: str
    mendable: bool = True  # by asking again


class Sender:
    def __init__(self, store: Store, budget: cost.Budget, settings: Grading) -> None:
        self.store, self.budget, self.settings = store, budget, settings
        self.records: list[Record] = []
        self.over_budget: list[float] = []  # the most that each call which was held back could have cost
        self.broken_off = 0  # calls that brought no reply, and may be charged for all that
        self._lines: dict[str, _Line] = defaultdict(_Line)
        self._stop = asyncio.Event()
        self._writer = futures.ThreadPoolExecutor(1)  # so that no call waits while another's reply reaches the disk

    def send(self, questions: Sequence[Question]) -> None:
        """Ask each question. On Ctrl-C or a fatal error no call starts, and those in flight are still stored."""
        loop = provider.event_loop()
        sending = asyncio.run_coroutine_threadsafe(self._send(questions), loop)
        try:
            wait_for(sending)
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(self._stop.set)
            print(
                "\nWaiting to store the calls in flight. Interrupt again to abandon them.", file=sys.stderr, flush=True
            )
            wait_for(sending)
            raise
        finally:  # nothing may be written once the caller has let go of the study's lock
            sending.cancel()
            self._writer.shutdown()
        sending.result()

    async def _send(self, questions: Sequence[Question]) -> None:
        queue = iter(questions)
        with tqdm(desc=self.store.folder.name, total=len(questions), unit="call", file=sys.stderr) as bar:
            workers = [self._work(queue, bar) for _ in range(self.settings.concurrency)]
            errors = await asyncio.gather(*workers, return_exceptions=True)
        for error in filter(None, errors):
            raise error

    async def _work(self, queue: Iterator[Question], bar: tqdm) -> None:
        for question in queue:
            line = self._lines[question.model.model]
            if line.opened:  # a wrong key or name comes back at once, so by waiting for one call it costs one request
                await _wait(line.tried, FIRST_CALL_S)
                line.tried.set()
            line.opened = True
            try:
                if self._stop.is_set():
                    return
                await self._take(question, line)
            except Exception:
                self._stop.set()
                raise
            finally:
                line.tried.set()
            bar.update()

    async def _take(self, question: Question, line: _Line) -> None:
        """Ask, unless the model is failing everything. Work that failed in an earlier run is no sign of that."""
        if len(line.failures) >= FAILURES_IN_A_ROW:
            *_, last = line.failures.values()
            raise InputError(
                f"{question.model.model} failed on {len(line.failures)} pieces of work in a row: {last}.\n"
                "Sending has stopped, and stored replies are kept. Run again once that is mended."
            )
        material, new = question.material(), not self.store.failures(question.key)
        try:
            failure = await self._ask(question, material, line)
        except provider.Refused as refusal:  # of this work alone
            return await self._keep(_record_of(question, material, failure=str(refusal)))
        if failure and new:
            line.failures[material.digest] = failure
        return None

    async def _ask(self, question: Question, material: Material, line: _Line) -> str | None:
        """Try until there is a valid reply, and return why not if the tries run out."""
        correction, invalid, busy, answers = "", 0, 0, line.answers
        while True:
            try:
                outcome = await self._call(question, material, correction, line)
            except provider.Busy as trouble:
                if isinstance(trouble, provider.RateLimited) and line.answers > answers:
                    busy, answers = 0, line.answers  # others are getting through, so this call's turn will come
                busy += 1
                if not trouble.reached and not line.answers and busy > 1:
                    where = f"{question.model.model} at {destination(question.model)}"
                    raise InputError(f"{where} could not be reached.\nIs its server running?") from None
                if busy == BUSY_TRIES:
                    await self._keep(_record_of(question, material, failure=f"{trouble} ({busy} tries)"))
                    return str(trouble)
                await self._back_off(question, line, trouble, busy)
                continue
            if outcome is None:
                return None
            record, fault = outcome
            line.answers += 1
            await self._keep(record)
            if fault is None:
                line.failures.clear()
                return None
            invalid += 1
            if invalid == INVALID_TRIES or not fault.mendable:
                return fault.reason
            # At temperature 0 the same question would get the same reply.
            correction = f"\n\nYour last answer was not accepted: {fault.reason}. Answer anew."

    async def _wait_for(self, line: _Line) -> bool:
        while (pause := line.quiet_until - time.monotonic()) > 0 and not self._stop.is_set():
            await _wait(self._stop, pause)
        return not self._stop.is_set()

    async def _back_off(self, question: Question, line: _Line, fault: provider.Busy, tries: int) -> None:
        if fault.wait is None:
            patience = 4 if isinstance(fault, provider.RateLimited) else 1  # enough to outlast a per-minute limit
            await _wait(self._stop, patience * FIRST_WAIT_S * 2 ** (tries - 1) * random.uniform(1, 1.5))
        elif fault.wait > LONGEST_WAIT_S:
            minutes = f"{fault.wait / 60:,.0f} minutes"
            raise InputError(f"{question.model.model} asks for a pause of {minutes}. Run again then: nothing is lost.")
        else:  # a rate limit is the account's, so every call to this model waits
            line.quiet_until = max(line.quiet_until, time.monotonic() + fault.wait)

    async def _call(
        self, question: Question, material: Material, correction: str, line: _Line
    ) -> tuple[Record, _Fault | None] | None:
        """Make one request within the budget. None means that it was not made."""
        model, schema = question.model, question.schema
        sent = provider.messages(question.instructions, material, question.request + correction)
        options: dict[str, Any] = {"timeout": self.settings.timeout_s}
        if self.budget.limit is not None:
            options["max_tokens"] = cost.reply_cap(model)
        if not await self._wait_for(line):
            return None
        if not await self.budget.reserve(reserved := cost.worst_cost(question, material, correction)):
            self.over_budget.append(reserved)
            return None
        paid: float | None = 0.0
        try:
            if not await self._wait_for(line):  # again, as the wait for room in the budget may have been long
                return None
            paid = None  # unknown, should the call be abandoned
            reply = await provider.complete(model, sent, schema, **options)
            paid = cost.cost_of(model, reply.input_tokens, reply.output_tokens)
        except provider.Busy as fault:
            paid = None if fault.billable else 0.0
            self.broken_off += fault.billable
            raise
        except (provider.Refused, InputError):
            paid = 0.0
            raise
        finally:
            self.budget.settle(reserved, paid)
        found = _fault_in(reply, question, material)
        record = _record_of(
            question,
            material,
            answered_by=reply.model,
            reply=reply.text,
            finish_reason=reply.finish_reason,
            failure=found and found.reason,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=paid,
            sent=digest([sent, schema]),
        )
        return record, found

    async def _keep(self, record: Record) -> None:
        try:
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(self.store.add, record)))
        except OSError as error:
            raise InputError(
                f"A reply could not be stored in {shown(self.store.folder)}: {error.strerror}.\n"
                "Sending has stopped, and earlier replies are safe. Make room and run again."
            ) from None
        self.records.append(record)


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _fault_in(reply: Completion, question: Question, material: Material) -> _Fault | None:
    if reply.finish_reason == "length":  # with no text at all, the model spent its tokens on reasoning
        return _Fault("the reply is cut off at the token limit, max_tokens", mendable=bool(reply.text.strip()))
    if reply.finish_reason == "content_filter":
        return _Fault("the provider's content filter stopped the reply")
    # Some local servers drop the start of a long prompt without a word. A word is at least a token.
    words = sum(any(map(str.isalnum, word)) for word in material.text.split())
    if reply.input_tokens and words > 2_000 and reply.input_tokens < 0.8 * words:
        read = f"the server read only {reply.input_tokens:,} tokens of {words:,} words"
        return _Fault(f"{read}, so its context is too small", mendable=False)
    try:
        question.parse(reply.text)
    except InvalidReply as fault:
        return _Fault(str(fault))
    return None


def _record_of(question: Question, material: Material, **outcome: Any) -> Record:
    return Record(
        key=question.key,
        time=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        model=question.model.model,
        reader=reader_version(),
        material=material.digest,
        length=material.length,
        warnings=list(material.warnings),
        files=question.file_hashes,
        sessions=sorted(set(question.sessions)),
        **outcome,
    )
