"""Send questions concurrently, try again within bounds, and store every reply as it arrives."""

import asyncio
import contextlib
import datetime
import functools
import math
import os
import random
import sys
import threading
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent import futures
from dataclasses import dataclass, field, replace
from typing import Any

from tqdm import tqdm

from collab_utils import words
from collab_utils._errors import InputError
from collab_utils._files import digest, shown
from collab_utils._long_steps import wait_for
from collab_utils._reading import reader_version
from collab_utils.grading import cost, faults, provider
from collab_utils.grading.answers import InvalidReply
from collab_utils.grading.batches import Batch, in_order
from collab_utils.grading.exchange import Exchange
from collab_utils.grading.provider import Completion, Request, destination
from collab_utils.grading.questions import Material, Question
from collab_utils.grading.store import Record, Store
from collab_utils.study.config import Grading

INVALID_TRIES = 3  # each of these is paid for
BUSY_TRIES = 6
FAILURES_IN_A_ROW = 5  # different pieces of work, after which the fault is the model's
FIRST_WAIT_S = 0.5  # doubles with each try
LONGEST_WAIT_S = 600
FIRST_CALL_S = 10  # how long other calls wait for the first one to a model


@dataclass
class _Traffic:
    """The calls to one model: how many are under way, and what the earlier ones have shown."""

    at_once: int  # how many calls may be in flight
    in_flight: int = 0
    call_ended: asyncio.Event = field(default_factory=asyncio.Event)
    has_begun: bool = False
    first_call_done: asyncio.Event = field(default_factory=asyncio.Event)
    answers: int = 0
    quiet_until: float = 0.0
    refused_size: float = math.inf  # the fewest fields in a schema that was refused as too large
    refused_fields: frozenset[str] = frozenset()
    failures: dict[str, str] = field(default_factory=dict)  # why each material has failed since the last valid reply
    under_way: set[asyncio.Event] = field(default_factory=set)  # each is set when its question is done with

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[int]:
        """Wait until there is room for another call, and yield how many may then be in flight."""
        while self.in_flight >= self.at_once:
            self.call_ended.clear()
            await self.call_ended.wait()
        self.in_flight += 1
        try:
            yield self.at_once
        finally:
            self.in_flight -= 1
            self.call_ended.set()


@dataclass
class _Job:
    question: Question
    material: Material
    traffic: _Traffic
    shared: bool  # it is one of a batch
    cached: asyncio.Event  # set once a call of that batch has been answered, or never will be

    def record(self, **outcome: Any) -> Record:
        return Record(
            key=self.question.key,
            time=datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
            model=self.question.model.model,
            reader=reader_version(),
            material=self.material.digest,
            length=self.material.length,
            warnings=list(self.material.warnings),
            files=self.question.file_hashes,
            sessions=sorted(set(self.question.sessions)),
            wording=self.question.inputs.get("wording", 1),
            **outcome,
        )


class _NotSent(Exception):
    """The run is stopping, or the budget has no room."""


class _Failed(Exception):
    """There is no valid reply in this run. The reason has been stored."""


class _Declined(_Failed):
    """The model refused to answer."""


class Sender:
    def __init__(self, store: Store, budget: cost.Budget, settings: Grading, tools: list[str]) -> None:
        self.store = store
        self.budget = budget
        self.settings = settings
        self.tools = tools  # that a judge with tools is offered
        self._paid = defaultdict[str, list[Record]](list)  # by model, one for each call that was answered
        self._over_budget: list[float] = []  # the most that each call which was held back could have cost
        self._broken_off = 0  # calls that brought no reply, and may still be charged
        self._traffic: dict[str, _Traffic] = defaultdict(lambda: _Traffic(settings.concurrency))
        self._stop = asyncio.Event()
        self._writer = futures.ThreadPoolExecutor(1)  # so that no call waits while another's reply reaches the disk
        self._tool_threads = futures.ThreadPoolExecutor(min(4, os.cpu_count() or 1))  # more would only wait

    def send(self, batches: list[Batch]) -> None:
        """Ask each question. On Ctrl-C or a fatal error no call starts, and those in flight are still stored."""
        loop = _event_loop(os.getpid())
        sending = asyncio.run_coroutine_threadsafe(self._send(batches), loop)
        try:
            wait_for(sending)
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(self._stop.set)
            tell("\nWaiting to store the calls in flight. Interrupt again to abandon them.")
            wait_for(sending)
            raise
        finally:  # nothing may be written once the caller has let go of the study's lock
            sending.cancel()
            self._writer.shutdown()
            self._tool_threads.shutdown(wait=False, cancel_futures=True)
            for model, paid in sorted(self._paid.items()):
                tokens = sum((record.input_tokens or 0) + (record.output_tokens or 0) for record in paid)
                spent = cost.dollars(cost.total([record.cost_usd for record in paid]))
                tell(f"{model}: {words.count(len(paid), 'reply', 'replies')}, {tokens:,} tokens, cost {spent}.")
            if self._broken_off:
                tell(f"Calls that timed out or broke off: {self._broken_off:,}. They may be charged besides.")
        sending.result()
        if held := self._over_budget:
            tell(
                f"BUDGET held back {len(held):,} calls: one could cost {cost.dollars(min(held))} "
                "at worst, which is more than is left. Run again with more, or lower the model's max_tokens."
            )

    async def _send(self, batches: list[Batch]) -> None:
        asked = in_order(batches, self.settings.concurrency)
        queue = iter(asked)
        cached = defaultdict[str, asyncio.Event](asyncio.Event)  # by the key of a batch's first question

        async def work() -> None:
            for question, batch in queue:
                traffic = self._traffic[question.model.model]
                ahead = cached[batch[0].key]
                if question is not batch[0]:
                    await ahead.wait()
                if traffic.has_begun:  # so that a wrong key or name costs only one request
                    await _wait(traffic.first_call_done, FIRST_CALL_S)
                    traffic.first_call_done.set()
                traffic.has_begun = True
                try:
                    if self._stop.is_set():
                        return
                    await self._take(_Job(question, question.material(), traffic, len(batch) > 1, ahead))
                except Exception:
                    self._stop.set()
                    raise
                finally:
                    traffic.first_call_done.set()
                    ahead.set()
                bar.update()

        with tqdm(desc=self.store.folder.name, total=len(asked), unit="call") as bar:
            errors = await asyncio.gather(*(work() for _ in range(self.settings.concurrency)), return_exceptions=True)
        for error in filter(None, errors):
            raise error

    async def _take(self, job: _Job) -> None:
        """Ask, unless the model is failing everything. Work that failed in an earlier run is no sign of that."""
        question = job.question
        failures = job.traffic.failures
        under_way = job.traffic.under_way
        while len(failures) >= FAILURES_IN_A_ROW and under_way:  # failures come back sooner than good replies
            await next(iter(under_way)).wait()
        if len(failures) >= FAILURES_IN_A_ROW:
            *_, last = failures.values()
            raise InputError(
                f"{question.model.model} failed on {len(failures)} pieces of work in a row: {last}.\n"
                "Sending has stopped, and stored replies are kept. Run again once that is mended."
            )
        new = not self.store.find([question.key]).failures
        under_way.add(done := asyncio.Event())
        try:
            await self._ask(job)
            failures.clear()
        except (_Failed, faults.Refused) as fault:
            if isinstance(fault, faults.Refused):
                await self._save(job.record(failure=str(fault)))
            if new and isinstance(fault, _Failed | faults.Unexplained):
                failures[job.material.digest] = str(fault)
        except faults.SchemaTooLarge as fault:
            if not question.halves():
                stop = faults.Stop("it does not take this JSON schema", str(fault), "Choose a model that does.")
                raise provider.stopped(question.model, stop) from None
            await self._save(job.record(failure="too many items for one call, so it is asked in parts", split=True))
        except _NotSent:
            return
        finally:
            under_way.remove(done)
            done.set()

    async def _ask(self, job: _Job) -> None:
        """Get a valid reply. A judge with tools first takes its steps, and may give its verdict in the last."""
        question = job.question
        first = Request(question.instructions, job.material, question.request, question.schema, shared=job.shared)
        if question.toolbox is None:
            return await self._until_valid(job, first)
        exchange = Exchange(first, question.toolbox, await self._steps_so_far(job))
        try:
            await self._with_tools(job, exchange)
        except (faults.Refused, _Declined):
            if exchange.record.exchange:  # the steps may be what was refused, so no later run sends them again
                await self._save(exchange.record, failure="refused after these steps")
            raise

    async def _with_tools(self, job: _Job, exchange: Exchange) -> None:
        while True:
            await asyncio.wrap_future(self._tool_threads.submit(exchange.use_tools))
            if exchange.is_over:
                break
            try:
                reply, call = await self._answer(job, exchange.next_step())
            except faults.Refused:
                if not exchange.record.exchange:
                    raise
                exchange.was_cut_short = True
                break  # the closing call has the steps as plain text, which the provider may yet take
            exchange.record = exchange.after(call, reply.message)
            if not reply.message.get("tool_calls") and not _invalid(reply, job.question):
                return await self._save(exchange.record)
            await self._save(exchange.record, self.store.add_step)
        try:
            await self._until_valid(job, exchange.closing(), exchange)
        except faults.SchemaTooLarge:  # in halves, the steps would be paid for again. Code checks the reply anyway
            await self._until_valid(job, replace(exchange.closing(), schema=None), exchange)

    async def _steps_so_far(self, job: _Job) -> Record:
        """Go on from an earlier run's steps, if they were taken with the same tools and view of the work."""
        if earlier := self.store.unfinished(job.question.keys()):
            if (earlier.tools, earlier.material) == (self.tools, job.material.digest):
                return earlier
            await self._save(earlier, failure="begun again, with other tools or readers")
        return job.record(tools=self.tools, input_tokens=0, output_tokens=0, cost_usd=0)

    async def _until_valid(self, job: _Job, first: Request, exchange: Exchange | None = None) -> None:
        request = first
        for _ in range(INVALID_TRIES):
            reply, record = await self._answer(job, request)
            if not (fault := _invalid(reply, job.question)):
                return await self._save(exchange.after(record, reply.message) if exchange else record)
            await self._save(record, failure=fault)
            # At temperature 0 the same question would get the same reply.
            correction = f"\n\nYour last answer was not accepted: {fault}. Answer anew."
            request = replace(first, question=first.question + correction)
        raise _Failed(fault)

    async def _answer(self, job: _Job, request: Request) -> tuple[Completion, Record]:
        """Get one whole reply, waiting out a busy server."""
        model = job.question.model
        traffic = job.traffic
        busy = 0
        answers = traffic.answers
        while True:
            request = replace(request, avoided=traffic.refused_fields)
            if request.schema and "response_format" in request.avoided:
                request = request.with_schema_in_words()
            try:
                async with traffic.turn() as at_once:
                    reply, record = await self._call(job, request)
                break
            except faults.ContextFull:  # other calls may have filled it, so try again with half as many
                if at_once == 1:
                    raise
                traffic.at_once = min(traffic.at_once, at_once // 2)
            except faults.FieldRefused as field:
                traffic.refused_fields |= {str(field)}
            except faults.Busy as trouble:
                if isinstance(trouble, faults.RateLimited) and traffic.answers > answers:
                    busy, answers = 0, traffic.answers  # others are getting through, so this call's turn will come
                busy += 1
                if not trouble.reached and not traffic.answers and busy > 1:
                    where = f"{model.model} at {destination(model)}"
                    raise InputError(f"{where} could not be reached.\nIs its server running?") from None
                if busy == BUSY_TRIES:
                    await self._save(job.record(failure=f"{trouble.reason} ({busy} tries)"))
                    raise _Failed(trouble.reason) from None
                await self._back_off(job, trouble, busy)
        traffic.answers += 1
        traffic.first_call_done.set()
        job.cached.set()
        self._paid[model.model].append(record)
        # Asking again would only repeat any of these three failures.
        if failure := provider.cut_short(model, request, record.input_tokens):
            await self._save(record, failure=failure)
        elif reply.refusal:
            failure = f"refused: {reply.refusal}"
            await self._save(record, failure=failure, final=True)
        elif reply.finish_reason == "length":
            failure = "the reply is cut off at the token limit. Raise the model's max_tokens, or set its per_criterion"
            await self._save(record, failure=failure, final=True, cap=self.budget.cap(model))
        else:
            return reply, record
        raise (_Declined if reply.refusal else _Failed)(failure)

    async def _wait_out_pause(self, traffic: _Traffic) -> None:
        while not self._stop.is_set():
            if (pause := traffic.quiet_until - time.monotonic()) <= 0:
                return
            await _wait(self._stop, pause)
        raise _NotSent

    async def _back_off(self, job: _Job, fault: faults.Busy, tries: int) -> None:
        if fault.wait is None:
            patience = 4 if isinstance(fault, faults.RateLimited) else 1  # enough to outlast a per-minute limit
            await _wait(self._stop, patience * FIRST_WAIT_S * 2 ** (tries - 1) * random.uniform(1, 1.5))
        elif fault.wait > LONGEST_WAIT_S:
            pause = f"{job.question.model.model} asks for a pause of {fault.wait / 60:,.0f} minutes"
            raise InputError(f"{pause}. Run again then: nothing is lost.")
        else:  # a rate limit is the account's, so every call to this model waits
            job.traffic.quiet_until = max(job.traffic.quiet_until, time.monotonic() + fault.wait)

    async def _call(self, job: _Job, request: Request) -> tuple[Completion, Record]:
        """Make one request within the budget."""
        model = job.question.model
        traffic = job.traffic
        size = len(job.question.fields) if request.schema else 0
        capped = self.budget.limit is not None
        reserved = cost.worst_cost(model, request.text, job.material.pictures, request.thinking) if capped else 0
        if size >= traffic.refused_size:
            raise faults.SchemaTooLarge("as for an earlier call")
        await self._wait_out_pause(traffic)
        if not await self.budget.reserve(reserved):
            self._over_budget.append(reserved)
            raise _NotSent
        paid: float | None = 0.0
        try:
            await self._wait_out_pause(traffic)  # again, as the wait for room in the budget may have been long
            paid = None  # unknown, should the call be abandoned
            reply = await provider.complete(model, request, self.settings.timeout_s, capped=capped)
            billed = cost.at_tier(model, reply.tier)
            paid = cost.cost_of(billed, reply.usage)
        except faults.Busy as fault:
            paid = None if fault.billable else 0.0
            self._broken_off += fault.billable
            raise
        except (faults.Refused, faults.FieldRefused, faults.SchemaTooLarge, InputError) as fault:
            paid = 0.0
            if isinstance(fault, faults.SchemaTooLarge) and size:
                traffic.refused_size = min(traffic.refused_size, size)
            raise
        finally:
            self.budget.settle(reserved, paid)
        counts = dict(zip(("input_tokens", "output_tokens", "cached_tokens"), reply.usage or (), strict=False))
        return reply, job.record(
            answered_by=reply.model,
            reply=reply.text,
            finish_reason=reply.finish_reason,
            cost_usd=paid,
            saved_usd=cost.saving(billed, reply.usage),
            is_checked=True,
            sent=digest([request.text, job.material.digest]),
            **counts,
        )

    async def _save(self, record: Record, write: Callable[[Record], None] | None = None, **changes: Any) -> None:
        record = record.model_copy(update=changes)
        try:
            await asyncio.shield(asyncio.wrap_future(self._writer.submit(write or self.store.add, record)))
        except OSError as error:
            raise InputError(
                f"A reply could not be stored in {shown(self.store.folder)}: {error.strerror}.\n"
                "Sending has stopped, and earlier replies are safe. Make room and run again."
            ) from None


def tell(message: str) -> None:
    """Print where both a notebook and the terminal of `collab run` show it."""
    print(message, file=sys.stderr, flush=True)


@functools.cache
def _event_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """Return the loop on which calls are made. litellm keeps its connections there, so a process has just one."""
    loop = asyncio.new_event_loop()  # in a thread of its own, since a notebook's thread is already running a loop
    threading.Thread(target=loop.run_forever, name="LLM calls", daemon=True).start()
    return loop


async def _wait(event: asyncio.Event, seconds: float) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def _invalid(reply: Completion, question: Question) -> str | None:
    try:
        question.parse(reply.text)
    except InvalidReply as fault:
        return str(fault)
    return None
