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
from typing import Any

from tqdm import tqdm

from collab_utils.errors import InputError
from collab_utils.files import digest, shown
from collab_utils.grading import cost, provider
from collab_utils.grading.addresses import destination
from collab_utils.grading.questions import InvalidReply, Material, Question
from collab_utils.grading.store import Record, Store
from collab_utils.reading import reader_version
from collab_utils.study.config import Grading

INVALID_TRIES = 3  # each of these is paid for
BUSY_TRIES = 6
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


class Sender:
    def __init__(self, store: Store, budget: cost.Budget, settings: Grading) -> None:
        self.store, self.budget, self.settings = store, budget, settings
        self.records: list[Record] = []
        self.over_budget: list[float] = []  # the most that each call which was held back could have cost
        self._lines: dict[str, _Line] = defaultdict(_Line)
        self._stop = asyncio.Event()
        self._writer = futures.ThreadPoolExecutor(1)  # so that no call waits while another's reply reaches the disk

    def send(self, questions: Sequence[Question]) -> None:
        """Ask each question. On Ctrl-C or a fatal error no call starts, and those in flight are still stored."""
        provider.load()
        loop = provider.event_loop()
        sending = asyncio.run_coroutine_threadsafe(self._send(questions), loop)
        try:
            sending.result()
        finally:
            loop.call_soon_threadsafe(self._stop.set)
            futures.wait([sending])
            self._writer.shutdown()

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
                await self._ask(question, line)
            except Exception:
                self._stop.set()
                raise
            finally:
                line.tried.set()
            bar.update()

    async def _ask(self, question: Question, line: _Line) -> None:
        material, correction, invalid, busy = question.material(), "", 0, 0
        answers = line.answers
        while invalid < INVALID_TRIES and await self._wait_for(line):
            try:
                record = await self._call(question, material, correction)
            except provider.Refused as refusal:
                return await self._keep(_record(question, material, failure=str(refusal)))
            except provider.Busy as fault:
                if isinstance(fault, provider.RateLimited) and line.answers > answers:
                    busy, answers = 0, line.answers  # others are getting through, so this call's turn will come
                busy += 1
                if not fault.reached and not line.answers and busy > 1:
                    where = f"{question.model.model} at {destination(question.model)}"
                    raise InputError(f"{where} could not be reached.\nIs its server running?") from None
                if busy == BUSY_TRIES:
                    return await self._keep(_record(question, material, failure=f"{fault} ({busy} tries)"))
                await self._back_off(question, line, fault, busy)
                continue
            if record is None:
                return None
            line.answers += 1
            await self._keep(record)
            if not record.failure:
                return None
            # At temperature 0 the same question would get the same reply.
            invalid, correction = invalid + 1, f"\n\nYour last answer was not accepted: {record.failure}. Answer anew."
        return None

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

    async def _call(self, question: Question, material: Material, correction: str) -> Record | None:
        """Make one request within the budget. None means that it was not made."""
        model, schema = question.model, question.schema
        sent = provider.messages(question.instructions, material, question.request + correction)
        options: dict[str, Any] = {"timeout": self.settings.timeout_s}
        if self.budget.limit is not None:
            options["max_tokens"] = cost.reply_cap(model)
        if not await self.budget.reserve(reserved := cost.worst_cost(question, material, correction)):
            self.over_budget.append(reserved)
            return None
        paid: float | None = 0.0
        try:
            if self._stop.is_set():
                return None
            reply = await provider.complete(model, sent, schema, **options)
            paid = cost.cost_of(model, reply.input_tokens, reply.output_tokens)
        except provider.Busy as fault:
            paid = None if fault.billable else 0.0
            raise
        finally:
            self.budget.settle(reserved, paid)
        return _record(
            question,
            material,
            answered_by=reply.model,
            reply=reply.text,
            finish_reason=reply.finish_reason,
            failure=_fault_in(reply, question, material),
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost_usd=paid,
            sent=digest([sent, schema]),
        )

    async def _keep(self, record: Record) -> None:
        try:
            await asyncio.wrap_future(self._writer.submit(self.store.add, record))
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


def _fault_in(reply: provider.Completion, question: Question, material: Material) -> str | None:
    if reply.finish_reason == "length":
        return "the reply is cut off at the token limit, max_tokens"
    if reply.finish_reason == "content_filter":
        return "the provider's content filter stopped the reply"
    # Some local servers drop the start of a long prompt without a word. A word is at least a token.
    words = sum(any(map(str.isalnum, word)) for word in material.text.split())
    if reply.input_tokens and words > 2_000 and reply.input_tokens < 0.8 * words:
        return f"the server read only {reply.input_tokens:,} tokens of {words:,} words, so its context is too small"
    try:
        question.parse(reply.text)
    except InvalidReply as fault:
        return str(fault)
    return None


def _record(question: Question, material: Material, **outcome: Any) -> Record:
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
