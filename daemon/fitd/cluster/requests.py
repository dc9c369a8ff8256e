"""Put a control request to the parts that it concerns, and make one answer of theirs."""

import asyncio
from collections.abc import Collection

from fitd.cluster.post import Post
from fitd.cluster.split import Part
from fitd.engine.control import Choice, Reply, no_such_fit, no_such_key, not_one_key

Seat = tuple[Post, Part]


async def ask_all(seats: list[Seat], op: str, request: Reply) -> list[Reply]:
    """Raises the first error, once all have answered."""
    replies = await asyncio.gather(
        *(post.ask(part, op, request) for post, part in seats), return_exceptions=True
    )
    for reply in replies:
        if isinstance(reply, BaseException):
            raise reply
    return [reply for reply in replies if isinstance(reply, dict)]


async def operate(seats: list[Seat], fits: Collection[str], op: str, request: Reply) -> Reply:
    if op == "checkpoint":
        await ask_all(seats, op, request)
        return {}
    choice = Choice.parse({name: request[name] for name in ("fit", "key") if name in request})
    if choice.fit is not None and choice.fit not in fits:
        raise no_such_fit(choice.fit, fits)
    seats = [(post, part) for post, part in seats if choice.fit is None or choice.fit in part.fits]
    found = await _find(seats, choice)
    holders = [seat for seat, each in found if each["holds"]]
    if op == "get":
        replies = await ask_all(holders or [seat for seat, _ in found[:1]], op, request)
        return {"results": _distinct([result for reply in replies for result in reply["results"]], fits)}
    if choice.key is not None and not holders:
        raise no_such_key(choice.key, _names(await _find(seats, Choice(fit=choice.fit))))
    count = sum(each["count"] for _, each in found)
    if op in ("reset", "pause", "resume"):
        await ask_all(seats if choice.key is None else holders, op, request)
        return {"keys": count}
    if count != 1:
        raise not_one_key("predict from" if op == "predict" else "take samples from", count, _names(found))
    (post, part), (fit, key) = next((seat, each["first"][0]) for seat, each in found if each["count"])
    return await post.ask(part, op, {**request, "fit": fit, "key": key})


async def _find(seats: list[Seat], choice: Choice) -> list[tuple[Seat, Reply]]:
    """A shard that is down fails the request, unless that is for one key and the key is found elsewhere."""
    if choice.fit is not None and choice.key is not None:
        up = [seat for seat in seats if seat[0].up.is_set()]
        found = list(zip(up, await ask_all(up, "find", choice.model_dump()), strict=True))
        if len(up) == len(seats) or any(each["count"] for _, each in found):
            return found
    return list(zip(seats, await ask_all(seats, "find", choice.model_dump()), strict=True))


def _distinct(results: list[Reply], fits: Collection[str]) -> list[Reply]:
    """A key with no sample may be in two parts, and a copy lasts a moment longer than the claim that ends it."""
    by_fit: dict[str, dict[str, Reply]] = {fit: {} for fit in fits}
    for result in results:
        if (
            other := (own := by_fit.setdefault(result["fit"], {})).setdefault(result["key"], result)
        ) is not result:
            own[result["key"]] = max(other, result, key=lambda r: (r["n"] > 0, r["status"] != "stale"))
    return [result for own in by_fit.values() for result in own.values()]


def _names(found: list[tuple[Seat, Reply]]) -> list[str]:
    return [key for _, each in found for _, key in each["first"]]
