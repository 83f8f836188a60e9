"""Send questions concurrently, try again within bounds, and store every reply as it arrives."""

import datetime
import random
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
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

    first_call: threading.Lock = field(default_factory=threading.Lock)
    tried: threading.Event = field(default_factory=threading.Event)
    answers: int = 0
    quiet_until: float = 0.0


class Sender:
    def __init__(self, store: Store, budget: cost.Budget, settings: Grading) -> None:
        self.store, self.budget, self.settings = store, budget, settings
        self.records: list[Record] = []
        self.over_budget: list[float] = []  # the most that each call which was held back could have cost
        self._lines: dict[str, _Line] = {}
        self._stop = threading.Event()

    def send(self, questions: Sequence[Question]) -> None:
        """Ask each question. On Ctrl-C or a fatal error no call starts, and those in flight are still stored."""
        provider.load()
        self._lines = {question.model.model: _Line() for question in questions}
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            try:
                done = as_completed([pool.submit(self._guarded, question) for question in questions])
                for future in tqdm(done, self.store.folder.name, len(questions), unit="call", file=sys.stderr):
                    future.result()
            finally:
                self._stop.set()

    def _guarded(self, question: Question) -> None:
        line = self._lines[question.model.model]
        if line.first_call.acquire(blocking=False):
            # A wrong key or name comes back at once, so by waiting for the first call it costs one request.
            try:
                return self._ask_or_stop(question, line)
            finally:
                line.tried.set()
        line.tried.wait(FIRST_CALL_S)
        line.tried.set()
        return self._ask_or_stop(question, line)

    def _ask_or_stop(self, question: Question, line: _Line) -> None:
        try:
            if not self._stop.is_set():
                self._ask(question, line)
        except BaseException:
            self._stop.set()
            raise

    def _ask(self, question: Question, line: _Line) -> None:
        material, correction, invalid, busy = question.material(), "", 0, 0
        answers = line.answers
        while invalid < INVALID_TRIES and self._wait_for(line):
            try:
                record = self._call(question, material, correction)
            except provider.Refused as refusal:
                return self._keep(_record(question, material, failure=str(refusal)))
            except provider.Busy as fault:
                if isinstance(fault, provider.RateLimited) and line.answers > answers:
                    busy, answers = 0, line.answers  # others are getting through, so this call's turn will come
                busy += 1
                if not fault.reached and not line.answers and busy > 1:
                    where = f"{question.model.model} at {destination(question.model)}"
                    raise InputError(f"{where} could not be reached.\nIs its server running?") from None
                if busy == BUSY_TRIES:
                    return self._keep(_record(question, material, failure=f"{fault} ({busy} tries)"))
                self._back_off(question, line, fault, busy)
                continue
            if record is None:
                return None
            line.answers += 1
            self._keep(record)
            if not record.failure:
                return None
            # At temperature 0 the same question would get the same reply.
            invalid, correction = invalid + 1, f"\n\nYour last answer was not accepted: {record.failure}. Answer anew."
        return None

    def _wait_for(self, line: _Line) -> bool:
        while (wait := line.quiet_until - time.monotonic()) > 0 and not self._stop.wait(wait):
            pass
        return not self._stop.is_set()

    def _back_off(self, question: Question, line: _Line, fault: provider.Busy, tries: int) -> None:
        if fault.wait is None:
            patience = 4 if isinstance(fault, provider.RateLimited) else 1  # enough to outlast a per-minute limit
            self._stop.wait(patience * FIRST_WAIT_S * 2 ** (tries - 1) * random.uniform(1, 1.5))
        elif fault.wait > LONGEST_WAIT_S:
            minutes = f"{fault.wait / 60:,.0f} minutes"
            raise InputError(f"{question.model.model} asks for a pause of {minutes}. Run again then: nothing is lost.")
        else:  # a rate limit is the account's, so every call to this model waits
            line.quiet_until = max(line.quiet_until, time.monotonic() + fault.wait)

    def _call(self, question: Question, material: Material, correction: str) -> Record | None:
        """Make one request within the budget. None means that it was not made."""
        model, schema = question.model, question.schema
        sent = provider.messages(question.instructions, material, question.request + correction)
        options: dict[str, Any] = {"timeout": self.settings.timeout_s}
        if self.budget.limit is not None:
            options["max_tokens"] = cost.reply_cap(model)
        if not self.budget.reserve(reserved := cost.worst_cost(question, material, correction)):
            self.over_budget.append(reserved)
            return None
        paid: float | None = 0.0
        try:
            if self._stop.is_set():
                return None
            reply = provider.complete(model, sent, schema, **options)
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

    def _keep(self, record: Record) -> None:
        try:
            self.store.add(record)
        except OSError as error:
            raise InputError(
                f"A reply could not be stored in {shown(self.store.folder)}: {error.strerror}.\n"
                "Sending has stopped, and earlier replies are safe. Make room and run again."
            ) from None
        self.records.append(record)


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
