"""Answers to a study's questions: replayed from its store, and on a live run fetched where they are missing."""

import functools
import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypeVar

import pandas as pd

from collab_utils import words
from collab_utils._errors import InputError
from collab_utils._files import shown
from collab_utils._long_steps import alone_in
from collab_utils._reading import Reader, reader_version
from collab_utils.grading import cost, provider, sandbox, tools
from collab_utils.grading.answers import InvalidReply
from collab_utils.grading.batches import LIKELY_STEPS, Batch, batches, likely_usage
from collab_utils.grading.exchange import STEPS
from collab_utils.grading.provider import destination
from collab_utils.grading.questions import CannotAsk, Question
from collab_utils.grading.sending import Sender
from collab_utils.grading.store import Record, Store
from collab_utils.study import Study

REPLAY_ONLY = "COLLAB_REPLAY_ONLY"  # set for a kernel that may not send, whatever its cells say
K = TypeVar("K")
_SAW_A_SIDECAR = "saw a sidecar file such as memo.txt:Zone.Identifier, which can tell where the work came from"


@dataclass(frozen=True)
class Answer:
    """`values` are those of the question's fields, in order, if `status` is "ok".

    The other statuses are: not asked, failed, retired, missing, unreadable.
    """

    status: str
    reason: str = ""
    values: Sequence[Any] = ()
    warnings: Sequence[str] = ()
    records: Sequence[Record] = ()  # the valid replies to it or to its parts


class LLM:
    """The one way to a model. Nothing is sent unless `live`, and then only what the store lacks.

    A judge with tools may run Python only if the user has chosen to `allow_code`, and there is a sandbox.
    """

    def __init__(
        self,
        study: Study,
        live: bool = False,
        budget: float | None = None,
        reader: Reader | None = None,
        *,
        allow_code: bool = False,
    ) -> None:
        self.allow_code = allow_code
        self.study, self.live, self.budget, self.reader = study, live, cost.Budget(budget), reader or Reader()
        self.before_asking: Callable[[], None] = lambda: None  # may refuse, if consent has been taken back
        self.distrusted: dict[str, str] = {}  # the judges that are not to be paid, each with the reason
        self._used: dict[str, list[Record]] = {}

    @property
    def live(self) -> bool:
        return self._live and REPLAY_ONLY not in os.environ

    @live.setter
    def live(self, live: bool) -> None:
        self._live = live

    def ask(self, groups: Mapping[K, Sequence[Question]], *, regrade: bool = False) -> dict[K, Answer]:
        """Return one answer for each group of questions, which are the parts of a whole.

        `regrade` also asks again after a refusal or a cut-off reply, and where a model could now be shown more.
        """
        if not (questions := _distinct(chain(*groups.values()))):
            return {}
        self.before_asking()
        kind, blocked = questions[0].kind, dict[str, Answer]()
        # One live run at a time sends for a study, so that two never pay for the same reply.
        with alone_in(self.study.file("replies"), wait=True) if self.live else nullcontext():
            store, seen = Store(self.study, kind), set[str]()
            outdated, hopeless = [], 0
            # A question that is refused as too large leaves two new ones for the next round.
            while calls := _distinct(call for q in questions for call in _calls(q, store) if call.key not in seen):
                seen |= {call.key for call in calls}
                wanted = []
                for call in calls:
                    if (record := _stored_reply(call, store)) and not _was_cut(call, record):
                        if self._why_outdated(call, record):
                            outdated.append(call)
                            wanted += [call] * regrade
                    elif regrade or not self._would_fail_again(call, store):
                        wanted.append(call)
                    else:
                        hopeless += 1
                if (sendable := self._plan(wanted, blocked)) and self.live:
                    self._send(sendable, store)
        offer = " REGRADE=1 with LIVE=1 asks again." if kind == "judgements" else ""
        reasons = (self._why_outdated(call, record) for call in outdated if (record := _stored_reply(call, store)))
        for reason, count in Counter(filter(None, reasons)).items():
            _tell(f"{count:,} stored {kind} {reason}. They still count.{offer}")
        if hopeless and self.live:
            remedy = offer or f" Delete their failed-*.json in {shown(store.folder)} to ask again."
            _tell(f"{hopeless:,} calls for {kind} were refused or cut off before, and are not repeated.{remedy}")
        return {name: self._joined(group, store, blocked) for name, group in groups.items()}

    def stored(self, groups: Mapping[K, Sequence[Question]]) -> dict[K, Answer]:
        """Return what the store has, without a word about what it lacks."""
        store = functools.cache(functools.partial(Store, self.study))
        return {name: self._joined(group, store(group[0].kind), {}) for name, group in groups.items()}

    def usage(self) -> pd.DataFrame:
        """Return, for each model, the tokens and cost of the stored replies that were used, failures included.

        `cached_tokens` are the input that came from the provider's cache, and `saved` is net of writing to it.
        """
        paid = [record for records in self._used.values() for record in records if record.reply is not None]
        counts, sums = ["input_tokens", "output_tokens", "cached_tokens"], {"cost_usd": "cost", "saved_usd": "saved"}
        table = pd.DataFrame(map(vars, paid), columns=["model", *counts, *sums])
        by_model = table.set_index("model").astype(float).groupby("model")
        totals = by_model.sum(skipna=False).astype(dict.fromkeys(counts, "Int64")).assign(replies=by_model.size())
        totals = totals.assign(**{name: totals[column].map(cost.dollars) for column, name in sums.items()})
        return totals[["input_tokens", "output_tokens", "replies", "cost", "cached_tokens", "saved"]].reset_index()

    @property
    def _no_python(self) -> str | None:
        return sandbox.why_unavailable() if self.allow_code else "that takes --allow-code (ALLOW_CODE=1)"

    def _why_outdated(self, question: Question, record: Record) -> str | None:
        if len(record.files) > len(question.file_hashes):  # no other file can have been left out of the same question
            return _SAW_A_SIDECAR
        had_no_python = record.tools is not None and tools.PYTHON not in record.tools
        if (had_no_python and not self._no_python) or _read_otherwise(question, record):
            return "saw less of their files than can be read or run now"
        return None

    def _would_fail_again(self, question: Question, store: Store) -> bool:
        """A reply that was cut off at the budget's limit may yet be whole without one."""
        failures = store.failures(question.keys(store.forms))
        return any(failure.final and failure.cap in (None, self.budget.cap(question.model)) for failure in failures)

    def _plan(self, wanted: list[Question], blocked: dict[str, Answer]) -> list[Batch]:
        """Set aside what cannot be asked, and say how many calls the rest are, where they go and what they cost."""
        sendable, usage = [], defaultdict[str, list[cost.Usage]](list)
        self.reader.prefetch(question.files for question in wanted if question.files and not question.model.retired)
        for batch in batches(wanted):
            try:
                if batch[0].model.retired:
                    raise CannotAsk("retired", "this model is retired, and has no stored reply")
                usage[batch[0].model.model] += likely_usage(batch)
                sendable.append(batch)
            except CannotAsk as reason:
                blocked |= dict.fromkeys((question.key for question in batch), Answer(reason.status, str(reason)))
        if self.live and sendable:
            judges = {batch[0].model.model for batch in sendable if batch[0].kind == "judgements"}
            if objections := [reason for judge, reason in self.distrusted.items() if judge in judges]:
                raise InputError("\n\n".join(objections))
            provider.load()  # it reads a .env file, which may say where the calls go
        for model in {batch[0].model.model: batch[0].model for batch in sendable}.values():
            if self.live:
                provider.require_usable(model)
            if self.live and self.budget.limit is not None and cost.price(model) is None:
                raise InputError(
                    f"{model.model} has no known price, so BUDGET cannot be kept. Nothing was sent.\nIn study.toml "
                    "give it price = { input = 1.25, output = 10 }, in dollars a million tokens (0 for a local model)."
                )
            likely = usage[model.model]
            estimate = cost.dollars(cost.total([cost.cost_of(model, call) for call in likely]))
            calls = f"{words.count(len(likely), 'call')} for {wanted[0].kind} to {model.model} at {destination(model)}"
            lead, count = "Sending" if self.live else "Not sent without LIVE=1:", sum(sum(u[:2]) for u in likely)
            _tell(f"{lead} {calls}. About {count:,} tokens; estimated cost {estimate}.")
            if any(batch[0].toolbox for batch in sendable if batch[0].model is model):
                python = f"It has no Python: {why}" if (why := self._no_python) else "It may run Python, in a sandbox"
                _tell(f"{model.model} has tools, so that counts {LIKELY_STEPS} steps of up to {STEPS} each. {python}.")
        return sendable

    def _send(self, sendable: list[Batch], store: Store) -> None:
        python = any(batch[0].toolbox for batch in sendable) and not self._no_python
        sender = Sender(store, self.budget, self.study.config.grading, python=python)
        try:
            sender.send(sendable)
        finally:
            for model in sorted({record.model for record in sender.paid}):
                paid = [record for record in sender.paid if record.model == model]
                tokens = sum((record.input_tokens or 0) + (record.output_tokens or 0) for record in paid)
                spent = cost.dollars(cost.total([record.cost_usd for record in paid]))
                _tell(f"{model}: {words.count(len(paid), 'reply', 'replies')}, {tokens:,} tokens, cost {spent}.")
            if sender.broken_off:
                _tell(f"Calls that timed out or broke off: {sender.broken_off:,}. They may be charged besides.")
        if sender.over_budget:
            held, cheapest = len(sender.over_budget), cost.dollars(min(sender.over_budget))
            _tell(
                f"BUDGET held back {held:,} calls: one could cost {cheapest} "
                "at worst, which is more than is left. Run again with more, or lower the model's max_tokens."
            )

    def _joined(self, parts: Sequence[Question], store: Store, blocked: dict[str, Answer]) -> Answer:
        """Make one answer of those to a question's parts. It needs every part."""
        answers = [self._answer(part, store, blocked) for part in parts]
        records = [record for answer in answers for record in answer.records]
        worst = min(answers, key=lambda answer: (answer.status == "ok", answer.status != "failed"))
        if worst.status != "ok":
            return replace(worst, records=records)
        warnings = dict.fromkeys(warning for record in records for warning in record.warnings)
        return Answer("ok", "", [value for answer in answers for value in answer.values], list(warnings), records)

    def _answer(self, question: Question, store: Store, blocked: dict[str, Answer]) -> Answer:
        record = _stored_reply(question, store)
        failures = store.failures({question.key, record.key} if record else question.keys(store.forms))
        steps = store.unfinished(question.keys()) if question.toolbox else None
        self._used[question.key] = [*failures, *filter(None, [steps, record])]
        if record is None:
            if question.key in blocked:
                return blocked[question.key]
            if _was_split(question, store):
                return self._joined(question.halves(), store, blocked)
            if failures:
                return Answer("failed", failures[-1].failure or "", warnings=failures[-1].warnings)
            return Answer("not asked", "its steps so far are stored" if steps else "no reply is stored yet")
        if cut := _was_cut(question, record):
            return Answer("failed", cut)
        try:
            return Answer("ok", values=question.parse(record.reply or ""), records=[record])
        except InvalidReply as fault:
            path = shown(store.path_of(record.key))
            raise InputError(f"{path} has been changed: {fault}.\nRestore it, or delete it to ask again.") from None


def _distinct(questions: Iterable[Question]) -> list[Question]:
    return list({question.key: question for question in questions}.values())


def _stored_reply(question: Question, store: Store) -> Record | None:
    return store.reply(question.keys(store.forms))


def _was_split(question: Question, store: Store) -> bool:
    return any(failure.split for failure in store.failures(question.keys(store.forms)))


def _was_cut(question: Question, record: Record) -> str | None:
    """Say so if a stored reply is to a cut prompt. Files are read only if it has few tokens for their length."""
    if record.is_checked or record.length < max(3_000, 2 * (record.input_tokens or 0)):
        return None
    with suppress(CannotAsk):
        if (material := question.material()).digest == record.material:
            request = provider.Request(question.instructions, material, question.request)
            return provider.cut_short(question.model, request, record.input_tokens)
    return None


def _calls(question: Question, store: Store) -> list[Question]:
    """Return the question, or its parts if it was too large. A stored reply to the whole comes first."""
    if _stored_reply(question, store) or not _was_split(question, store):
        return [question]
    return [call for half in question.halves() for call in _calls(half, store)]


def _read_otherwise(question: Question, record: Record) -> bool:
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
