"""Answers to a study's questions: replayed from its store, and on a live run fetched where they are missing."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from collab_utils.grading.sending import Sender, tell
from collab_utils.grading.store import Record, Store, Stored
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
        self.study = study
        self.live = live
        self.budget = cost.Budget(budget)
        self.reader = reader or Reader()
        self.before_asking: Callable[[], None] = lambda: None  # may refuse, if consent has been taken back
        self.distrusted: dict[str, str] = {}  # the judges that are not to be paid, each with the reason
        self._used: dict[str, list[Record]] = {}

    @property
    def may_send(self) -> bool:
        return self.live and REPLAY_ONLY not in os.environ

    def ask(self, groups: Mapping[K, Sequence[Question]], *, regrade: bool = False) -> dict[K, Answer]:
        """Return one answer for each group of questions, which are the parts of a whole.

        `regrade` also asks again after a refusal or a cut-off reply, and where a model could now be shown more.
        """
        if not (questions := list(chain(*groups.values()))):
            return {}
        self.before_asking()
        kind = questions[0].kind
        seen = set[str]()
        blocked = dict[str, Answer]()
        outdated = []
        hopeless = 0
        # One live run at a time sends for a study, so that two never pay for the same reply.
        with alone_in(self.study.file("replies"), wait=True) if self.may_send else nullcontext():
            store = Store(self.study, kind)
            # A question that is refused as too large leaves two new ones for the next round.
            while calls := {call.key: call for call in _calls(questions, store) if call.key not in seen}:
                seen.update(calls)
                wanted = []
                for call in calls.values():
                    record, failures = _stored(call, store)
                    if record and not _was_cut(call, record):
                        if self._why_outdated(call, record):
                            outdated.append(call)
                            wanted += [call] * regrade
                    elif regrade or not any(failure.would_recur(self.budget.cap(call.model)) for failure in failures):
                        wanted.append(call)
                    else:
                        hopeless += 1
                if (sendable := self._plan(wanted, blocked)) and self.may_send:
                    offered = tools.offered(python=not self._no_python)
                    Sender(store, self.budget, self.study.config.grading, offered).send(sendable)
        offer = " REGRADE=1 with LIVE=1 asks again." if kind == "judgements" else ""
        reasons = (self._why_outdated(call, record) for call in outdated if (record := _stored(call, store).reply))
        for reason, count in Counter(filter(None, reasons)).items():
            tell(f"{count:,} stored {kind} {reason}. They still count.{offer}")
        if hopeless and self.may_send:
            remedy = offer or f" Delete their failed-*.json in {shown(store.folder)} to ask again."
            tell(f"{hopeless:,} calls for {kind} were refused or cut off before, and are not repeated.{remedy}")
        return {name: self._joined(group, store, blocked) for name, group in groups.items()}

    def stored(self, groups: Mapping[K, Sequence[Question]]) -> dict[K, Answer]:
        """Return what the store has, without a word about what it lacks."""
        store = functools.cache(functools.partial(Store, self.study))
        return {name: self._joined(group, store(group[0].kind), {}) for name, group in groups.items()}

    def usage(self) -> pd.DataFrame:
        """Return, for each model, the tokens and cost of the stored replies that were used, failures included.

        `cached_tokens` are the input that came from the provider's cache, and `saved` is net of writing to it.
        """
        paid = [vars(record) for record in chain(*self._used.values()) if record.reply is not None]
        types = dict.fromkeys(["input_tokens", "output_tokens", "cached_tokens"], "Int64")
        types |= {"cost_usd": "float", "saved_usd": "float"}
        by_model = pd.DataFrame(paid, columns=["model", *types]).astype(types).groupby("model")
        totals = by_model.sum(skipna=False)
        totals[["cost", "saved"]] = totals[["cost_usd", "saved_usd"]].map(cost.dollars)
        totals["replies"] = by_model.size()
        return totals[["input_tokens", "output_tokens", "replies", "cost", "cached_tokens", "saved"]].reset_index()

    @property
    def _no_python(self) -> str | None:
        return sandbox.why_unavailable() if self.allow_code else "that takes --allow-code (ALLOW_CODE=1)"

    def _why_outdated(self, question: Question, record: Record) -> str | None:
        if len(record.files) > len(question.file_hashes):  # no other file can have been left out of the same question
            return _SAW_A_SIDECAR
        had_no_python = record.tools and tools.PYTHON not in record.tools
        if (had_no_python and not self._no_python) or _read_otherwise(question, record):
            return "saw less of their files than can be read or run now"
        return None

    def _plan(self, wanted: list[Question], blocked: dict[str, Answer]) -> list[Batch]:
        """Set aside what cannot be asked, and say how many calls the rest are, where they go and what they cost."""
        self.reader.prefetch(question.files for question in wanted if question.files and not question.model.retired)
        sendable = []
        usage = defaultdict[str, list[cost.Usage]](list)
        for batch in batches(wanted):
            try:
                usage[batch[0].model.model] += likely_usage(batch)
                sendable.append(batch)
            except CannotAsk as reason:
                blocked |= {question.key: Answer(*reason.args) for question in batch}
        one_for_each_model = {first.model.model: first for first, *_ in sendable}
        objections = [reason for judge, reason in self.distrusted.items() if judge in one_for_each_model]
        if self.may_send and objections and wanted[0].kind == "judgements":
            raise InputError("\n\n".join(objections))
        for name, question in one_for_each_model.items():
            model = question.model
            if self.may_send:
                provider.require_usable(model)
                self.budget.require_price(model)
            lead = "Sending" if self.may_send else "Not sent without LIVE=1:"
            calls = f"{words.count(len(usage[name]), 'call')} for {question.kind} to {name} at {destination(model)}"
            tokens = sum(call.input + call.output for call in usage[name])
            estimate = cost.dollars(cost.total([cost.cost_of(model, call) for call in usage[name]]))
            tell(f"{lead} {calls}. About {tokens:,} tokens; estimated cost {estimate}.")
            if question.toolbox:
                python = f"It has no Python: {why}" if (why := self._no_python) else "It may run Python, in a sandbox"
                tell(f"{name} has tools, so that counts {LIKELY_STEPS} steps of up to {STEPS} each. {python}.")
        return sendable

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
        stored = _stored(question, store)
        record, failures = stored
        steps = store.unfinished(question.keys()) if question.toolbox else None
        self._used[question.key] = [*failures, *filter(None, [steps, record])]
        if record is None:
            if question.key in blocked:
                return blocked[question.key]
            if stored.was_split:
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


def _stored(question: Question, store: Store) -> Stored:
    return store.find(question.keys(store.forms))


def _was_cut(question: Question, record: Record) -> str | None:
    """Say so if a stored reply is to a cut prompt. Files are read only if it has few tokens for their length."""
    if record.is_checked or record.length < max(3_000, 2 * (record.input_tokens or 0)):
        return None
    with suppress(CannotAsk):
        if (material := question.material()).digest == record.material:
            request = provider.Request(question.instructions, material, question.request)
            return provider.cut_short(question.model, request, record.input_tokens)
    return None


def _calls(questions: list[Question], store: Store) -> Iterator[Question]:
    """Yield each question, or its parts if it was too large."""
    for question in questions:
        yield from _calls(question.halves(), store) if _stored(question, store).was_split else [question]


def _read_otherwise(question: Question, record: Record) -> bool:
    """Whether today's readers would show the model something else. Unchanged readers need not read a file to tell."""
    version, _, libreoffice = reader_version().partition("+")
    is_newer = record.reader.partition("+")[0] != version
    is_better_equipped = libreoffice and "+" not in record.reader and record.warnings
    if question.files and (is_newer or is_better_equipped):
        with suppress(CannotAsk):
            return question.material().digest != record.material
    return False
