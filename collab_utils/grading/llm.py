"""Answers to a study's questions: replayed from its store, and on a live run fetched where they are missing."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils._reading import Reader, reader_version
from collab_utils.grading import cost, provider
from collab_utils.grading.provider import connection, destination
from collab_utils.grading.questions import CannotAsk, InvalidReply, Question
from collab_utils.grading.sending import Sender
from collab_utils.grading.store import Record, Store
from collab_utils.study import Study

REPLAY_ONLY = "COLLAB_REPLAY_ONLY"  # set for a kernel that may not send, whatever its cells say


@dataclass(frozen=True)
class Answer:
    """`fields` is empty unless `status` is "ok". The others: not asked, failed, retired, missing, unreadable."""

    status: str
    reason: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    length: int | None = None
    time: str | None = None


class LLM:
    """The one way to a model. Nothing is sent unless `live`, and then only what the store lacks."""

    def __init__(
        self, study: Study, live: bool = False, budget: float | None = None, reader: Reader | None = None
    ) -> None:
        self.study, self.live, self.budget, self.reader = study, live, cost.Budget(budget), reader or Reader()
        self.before_asking: Callable[[], None] = lambda: None  # may refuse, if consent has been taken back
        self._used: dict[str, list[Record]] = {}

    @property
    def live(self) -> bool:
        return self._live and REPLAY_ONLY not in os.environ

    @live.setter
    def live(self, live: bool) -> None:
        self._live = live

    def ask(self, questions: Sequence[Question], *, regrade: bool = False) -> dict[str, Answer]:
        """Return an answer for each key. `regrade` also asks again where today's readers would show more."""
        if not questions:
            return {}
        self.before_asking()
        distinct, kind = list({question.key: question for question in questions}.values()), questions[0].kind
        with self._turn():
            store = Store(self.study, kind)
            records = {question.key: store.standing(question.keys()) for question in distinct}
            outdated = {q.key for q in distinct if (record := records[q.key]) and _outdated(q, record)}
            wanted = [q for q in distinct if not records[q.key] or (regrade and q.key in outdated)]
            blocked, sendable = self._plan(wanted)
            if self.live and sendable:
                self._send(sendable, store)
                records |= {question.key: store.standing(question.keys()) for question in sendable}
                outdated -= {q.key for q in sendable if (record := records[q.key]) and not _outdated(q, record)}
        if outdated:
            offer = " REGRADE=1 with LIVE=1 asks again." if kind == "judgements" else ""
            _tell(f"{len(outdated):,} stored {kind} saw less of their files than can be read now. They stand.{offer}")
        answers = {question.key: self._answer(question, records[question.key], store) for question in distinct}
        return answers | {key: answer for key, answer in blocked.items() if not records[key]}

    def stored(self, questions: Sequence[Question]) -> dict[str, Answer]:
        """Return what the store has, without a word about what it lacks."""
        if not questions:
            return {}
        store = Store(self.study, questions[0].kind)
        return {q.key: self._answer(q, store.standing(q.keys()), store) for q in {q.key: q for q in questions}.values()}

    def usage(self) -> pd.DataFrame:
        """Return, for each model, the tokens and cost of the stored replies that were used, failures included."""
        paid = [
            record.model_dump() for records in self._used.values() for record in records if record.reply is not None
        ]
        table = pd.DataFrame(paid, columns=["model", "input_tokens", "output_tokens", "cost_usd"])
        by_model = table.set_index("model").astype(float).groupby("model")
        totals = by_model.sum(skipna=False).astype({"input_tokens": "Int64", "output_tokens": "Int64"})
        return totals.assign(replies=by_model.size(), cost=totals.pop("cost_usd").map(cost.dollars)).reset_index()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Let one live run at a time send for a study, so that two never pay for the same reply."""
        if not self.live:
            yield
            return
        from filelock import FileLock, Timeout

        lock = FileLock(path := self.study.file("replies", ".lock"))
        try:
            path.parent.mkdir(exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            _tell("Another live run is sending for this study. Waiting for it.")
            lock.acquire()
        except OSError as error:
            raise InputError(f"Replies cannot be stored in {shown(path.parent)}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def _plan(self, wanted: list[Question]) -> tuple[dict[str, Answer], list[Question]]:
        """Set aside what cannot be asked, and say how many calls the rest are, where they go and what they cost."""
        blocked, sendable, tokens = {}, [], defaultdict(list)
        self.reader.prefetch(question.files for question in wanted if question.files and not question.model.retired)
        for question in wanted:
            if question.model.retired:
                blocked[question.key] = Answer("retired", "this model is retired, and has no stored reply")
                continue
            try:
                tokens[question.model.model].append(cost.likely_tokens(question, question.material()))
                sendable.append(question)
            except CannotAsk as reason:
                blocked[question.key] = Answer(reason.status, str(reason))
        if self.live and sendable:
            provider.load()  # it reads a .env file, which may say where the calls go
        for model in {question.model.model: question.model for question in sendable}.values():
            if self.live:
                connection(model)
            if self.live and self.budget.limit is not None and cost.price(model) is None:
                raise InputError(
                    f"{model.model} has no known price, so BUDGET cannot be kept. Nothing was sent.\nIn study.toml "
                    "give it price = { input = 1.25, output = 10 }, in dollars a million tokens (0 for a local model)."
                )
            read, written = map(sum, zip(*tokens[model.model], strict=True))
            estimate = cost.dollars(cost.total([cost.cost_of(model, *call) for call in tokens[model.model]]))
            calls = (
                f"{len(tokens[model.model]):,} calls for {sendable[0].kind} to {model.model} at {destination(model)}"
            )
            lead = "Sending" if self.live else "Not sent without LIVE=1:"
            _tell(f"{lead} {calls}. About {read + written:,} tokens; estimated cost {estimate}.")
        return blocked, sendable

    def _send(self, questions: list[Question], store: Store) -> None:
        sender = Sender(store, self.budget, self.study.config.grading)
        try:
            sender.send(questions)
        finally:
            for model in sorted({record.model for record in sender.records}):
                paid = [record for record in sender.records if record.model == model and record.reply is not None]
                tokens = sum((record.input_tokens or 0) + (record.output_tokens or 0) for record in paid)
                spent = cost.dollars(cost.total([record.cost_usd for record in paid]))
                _tell(f"{model}: {len(paid):,} replies stored, {tokens:,} tokens, cost {spent}.")
            if sender.broken_off:
                _tell(f"Calls that timed out or broke off: {sender.broken_off:,}. They may be charged besides.")
        if sender.over_budget:
            held, cheapest = len(sender.over_budget), cost.dollars(min(sender.over_budget))
            _tell(
                f"BUDGET held back {held:,} calls: one could cost {cheapest} "
                "at worst, which is more than is left. Run again with more, or lower the model's max_tokens."
            )

    def _answer(self, question: Question, record: Record | None, store: Store) -> Answer:
        failures = store.failures(question.key)
        self._used[question.key] = [*failures, record] if record else failures
        if record is None:
            if failures:
                return Answer("failed", failures[-1].failure or "", warnings=failures[-1].warnings)
            return Answer("not asked", "no reply is stored yet")
        try:
            return Answer("ok", "", question.parse(record.reply or ""), record.warnings, record.length, record.time)
        except InvalidReply as fault:
            path = shown(store.paths(record.key)[0])
            raise InputError(f"{path} has been changed: {fault}.\nRestore it, or delete it to ask again.") from None


def _outdated(question: Question, record: Record) -> bool:
    """Whether today's readers would show the model something else. Unchanged readers need not read a file to tell."""
    then, now = record.reader.partition("+"), reader_version().partition("+")
    newer, better_equipped = then[0] != now[0], bool(now[2] and not then[2] and record.warnings)
    try:
        return bool(question.files) and (newer or better_equipped) and question.material().digest != record.material
    except CannotAsk:
        return False


def _tell(message: str) -> None:
    """Print where both a notebook and the terminal of `collab run` show it."""
    print(message, file=sys.stderr, flush=True)
