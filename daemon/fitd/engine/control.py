"""The control operations that concern fits."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from fitd.engine.core import Engine
from fitd.engine.feed import Feed
from fitd.fits.plotted import samples_of
from fitd.models.base import nil_for_unknown
from fitd.numerics.compiler import Ints
from fitd.options import Options, suggest
from fitd.samples.values import brief
from fitd_client.prediction import predict

Reply = dict[str, Any]
Operation = Callable[[Engine, Reply], Awaitable[Reply]]


class Choice(Options):
    fit: str | None = None
    key: str | None = None


class PredictRequest(Choice):
    x: float | list[float] | list[list[float]]
    """Where to evaluate the fit."""
    level: Annotated[float, Field(gt=0, lt=1)] = 0.95
    derivative: Annotated[int, Field(ge=0, le=100)] = 0


class SamplesRequest(Choice):
    limit: Annotated[int, Field(ge=1, le=100_000)] = 1000


def _chosen(engine: Engine, choice: Choice) -> Iterator[tuple[Feed, Ints]]:
    if choice.fit is not None and choice.fit not in engine.feeds:
        raise no_such_fit(choice.fit, engine.feeds)
    for feed in engine.feeds.values() if choice.fit is None else [engine.feeds[choice.fit]]:
        if choice.key is None:
            yield feed, feed.fitting.live_slots()
        elif choice.key in feed.fitting.keys.slots:
            yield feed, np.array([feed.fitting.keys.slots[choice.key]])


def _existing(engine: Engine, choice: Choice) -> list[tuple[Feed, Ints]]:
    chosen = list(_chosen(engine, choice))
    if not chosen:
        raise no_such_key(choice.key, _first_keys(list(_chosen(engine, Choice(fit=choice.fit)))))
    return chosen


def _only(engine: Engine, choice: Choice, purpose: str) -> tuple[Feed, Ints]:
    chosen = [(feed, slots) for feed, slots in _existing(engine, choice) if len(slots)]
    if (count := sum(len(slots) for _, slots in chosen)) != 1:
        raise not_one_key(purpose, count, _first_keys(chosen))
    return chosen[0]


def _first_keys(chosen: list[tuple[Feed, Ints]]) -> list[str]:
    return [feed.fitting.keys.names[slot] for feed, slots in chosen for slot in slots[:8]]


def no_such_fit(fit: str, fits: Iterable[str]) -> ValueError:
    return ValueError(f"there is no fit {brief(fit)}; {suggest(fit[:100], fits)}")


def no_such_key(key: str | None, keys: list[str]) -> ValueError:
    return ValueError(f"there is no key {brief(key)}; {_some_of(keys)}")


def not_one_key(purpose: str, count: int, keys: list[str]) -> ValueError:
    return ValueError(f"name one fit and key to {purpose}, of {count}; {_some_of(keys)}")


def _some_of(keys: list[str]) -> str:
    return f"the keys include {', '.join(map(brief, keys[:8]))}" if keys else "there are no keys yet"


async def _get(engine: Engine, request: Reply) -> Reply:
    """A key that has sent nothing yet has no result, which is no error: a late joiner may ask early."""
    results = []
    for feed, slots in _chosen(engine, Choice.parse(request)):
        results += [feed.fitting.reporter.peek(slot, result) for slot, result in await feed.current(slots)]
    return {"results": results}


async def _predict(engine: Engine, request: Reply) -> Reply:
    asked = PredictRequest.parse(request)
    feed, slots = _only(engine, asked, "predict from")
    ((_, result),) = await feed.current(slots)
    with np.errstate(all="ignore"):
        prediction = predict(result, asked.x, asked.level, asked.derivative)
    reply = {name: None if part is None else part.tolist() for name, part in prediction._asdict().items()}
    return {**nil_for_unknown(reply), "level": asked.level, "status": result["status"]}


async def _samples(engine: Engine, request: Reply) -> Reply:
    asked = SamplesRequest.parse(request)
    feed, slots = _only(engine, asked, "take samples from")
    feed.fitting.watched.note(slots.item(), engine.outside.now)
    reply = samples_of(feed.fitting, slots.item(), asked.limit)
    return {name: part.tolist() if isinstance(part, np.ndarray) else part for name, part in reply.items()}


def _changing(change: Callable[[Feed, Ints, bool], None]) -> Operation:
    async def operation(engine: Engine, request: Reply) -> Reply:
        choice = Choice.parse(request)
        chosen = _existing(engine, choice)
        for feed, slots in chosen:
            change(feed, slots, choice.key is None)
        return {"keys": sum(len(slots) for _, slots in chosen)}

    return operation


OPERATIONS: dict[str, Operation] = {
    "get": _get,
    "predict": _predict,
    "samples": _samples,
    "reset": _changing(lambda feed, slots, _: feed.reset(slots)),
    "pause": _changing(lambda feed, slots, whole_fit: feed.set_paused(slots, True, whole_fit)),
    "resume": _changing(lambda feed, slots, whole_fit: feed.set_paused(slots, False, whole_fit)),
}
