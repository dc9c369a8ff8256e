"""All shards of a run: start them on a split, heed what they say, and stop them."""

import asyncio
import pickle
import secrets
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import msgpack
import zmq

from fitd.cluster.hosted import Charge
from fitd.cluster.keys import KeyBook
from fitd.cluster.link import open_link
from fitd.cluster.placement import Placement
from fitd.cluster.post import Post
from fitd.cluster.requests import Seat
from fitd.cluster.split import Part, split
from fitd.cluster.tally import Tally
from fitd.cluster.task import Invitation
from fitd.config import Config
from fitd.engine.control import Reply
from fitd.service.handover import resettle
from fitd.service.logs import log
from fitd.service.part_folders import PartFolders, keeping_state_in
from fitd.service.sockets import Socket
from fitd.socket_options import Listening
from fitd_client.keys import KeyPair
from fitd_client.wire import result_topic


class Fleet:
    def __init__(
        self, config: Config, placement: Placement, context: zmq.Context[Socket], cleanup: ExitStack
    ) -> None:
        self.config, self.run, self.placement = config, secrets.token_hex(8), placement
        self.publish: Callable[[bytes, bytes], None] = lambda topic, payload: None
        self.folders, self.tally, self._keys = PartFolders(config), Tally(), KeyBook()
        self.posts: list[Post] = []
        self.paused_fits: set[str] = set()
        self.tied = asyncio.Event()  # two parts have met the same key, and must become one
        self.broken: asyncio.Future[None] = asyncio.Future()
        self.gaps, self.gap_seconds = 0, 0.0
        self._muted: set[str] = set()
        self._up_since: dict[int, float] = {}
        self._down_since: float | None = None  # of all shards, at the last change of the split
        self._tasks: list[asyncio.Task[None]] = []
        server, client = KeyPair(*zmq.curve_keypair()), KeyPair(*zmq.curve_keypair())
        router = context.socket(zmq.ROUTER)
        router.router_mandatory, router.sndhwm = True, 0
        options = Listening.model_construct(
            bind=[placement.endpoint], secret_key=server, allow=frozenset([client.public])
        )
        self._link = cleanup.enter_context(open_link(router, options, self._on_message))
        self._invite = partial(Invitation, router.get_string(zmq.LAST_ENDPOINT), server.public, client)

    @property
    def seats(self) -> list[Seat]:
        return [(post, part) for post in self.posts for part in post.parts]

    def split(self, config: Config) -> list[Part]:
        return split(config, self.folders.ledger.ties)

    async def start(self, config: Config) -> None:
        """Returns once every shard is up, or raises why one can't start."""
        self.config, parts = config, self.split(config)
        self._muted.clear()
        self.tied.clear()
        self._keys.owners.clear()
        self._up_since.clear()
        shares = {part.name: (sorted(part.places), part.fits) for part in parts}
        await asyncio.to_thread(resettle, config, self.folders, shares)
        groups = await asyncio.to_thread(self.placement.deal, config, parts)
        self.posts = [Post(number, group, self._link) for number, group in enumerate(groups, 1)]
        for post in self.posts:
            post.on_loss = partial(self._on_loss, post)
            self._tasks.append(task := asyncio.create_task(post.keep_running(partial(self._submit, post))))
            task.add_done_callback(self.break_if_failed)
        all_up = asyncio.ensure_future(self._all_up())
        ends: list[asyncio.Future[Any]] = [all_up, *(post.failure for post in self.posts)]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        finally:
            all_up.cancel()
        for post in self.posts:
            if post.failure.done():
                raise OSError(post.failure.result())
        self.tally.keep_only(part.name for part in parts)

    async def _all_up(self) -> None:
        for post in self.posts:
            await post.up.wait()

    async def stop(self) -> None:
        if self._up_since:
            self._down_since = time.monotonic()
        while self._tasks:
            self._tasks.pop().cancel()
        for post, has_saved in zip(
            self.posts, await asyncio.gather(*map(Post.stop, self.posts)), strict=True
        ):
            if not has_saved:
                log.error("a shard didn't answer the stop; its last checkpoint stands", shard=post.number)

    async def refresh(self, seconds: float) -> None:
        """Ask for each part's status, but wait no longer than this."""

        async def refresh(post: Post, part: Part) -> None:
            with suppress(OSError):
                status = await post.ask(part, "status", {})
                if post.up.is_set():
                    self.tally.note(part.name, status)

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(refresh(*seat) for seat in self.seats)), seconds)

    def publish_removal(self, last: Reply) -> None:
        topic = result_topic(last["fit"], last["key"])
        seq = self._keys.numbers.pop(topic, 0) + 1
        self.publish(topic, msgpack.packb(last | {"status": "removed", "ok": False, "seq": seq}))

    def _submit(self, post: Post, ticket: str) -> Any:
        is_local = any(part.is_local(self.config) for part in post.parts)
        return self.placement.submit(self._invite(ticket), is_local)

    def break_if_failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.broken.done():
            self.broken.set_exception(error)

    def _on_loss(self, post: Post) -> None:
        for part in post.parts:
            self.tally.close(part.name)

    def _on_message(self, peer: bytes, message: list[Any]) -> None:
        if not (post := next((post for post in self.posts if post.peer == peer), None)):
            if message[0] == "hello":
                self._on_hello(peer, *message[1:])
            return  # else it is from a copy that has been replaced
        post.heard = time.monotonic()
        match message:
            case ["results", part, topics, payloads]:
                self._keys.numbers.update(topics)
                if part not in self._muted:
                    publish = self.publish
                    for topic, payload in zip(topics, payloads, strict=True):
                        publish(topic, payload)
            case ["answer", number, reply]:
                post.take_answer(number, reply)
            case ["claim", part, fit, keys]:
                self._on_claim(part, fit, keys)
            case ["removed", part, fit, keys]:
                self._keys.forget(part, fit, keys)
            case ["status", part, status]:
                self.tally.note(part, status)
            case ["ready", statuses]:
                self._on_ready(post, statuses)
            case ["ended", cause]:
                if not post.up.is_set():
                    post.fail(cause)
                post.lose(cause)

    def _on_hello(self, peer: bytes, ticket: str, host: str, pid: int) -> None:
        post = next((post for post in self.posts if post.ticket == ticket), None)
        try:
            if post:
                post.lose("its worker died")
                post.admit(peer, host, pid, epoch := self.folders.next_epoch())
                post.send("start", pickle.dumps([self._charge(post, part, epoch) for part in post.parts]))
            else:
                self._link.send(["stop"], peer)
        except (OSError, zmq.ZMQError) as error:
            if post:
                post.fail(cause := f"can't make its state folder: {error}")
                post.lose(cause)

    def _charge(self, post: Post, part: Part, epoch: int) -> Charge:
        config = keeping_state_in(self.folders.open(part.name, epoch), part.config(self.config))
        holders = Counter(fit for _, each in self.seats for fit in each.fits)
        shared = {fit for fit in part.fits if holders[fit] > 1}
        numbers = self._keys.numbers_of(part.fits) if self._gap_start(post) else None
        return Charge(part.name, config, self.run, shared, self.paused_fits, numbers)

    def _gap_start(self, post: Post) -> float | None:
        """The earliest time from which a starting shard may lack samples, if it has run before."""
        return self._up_since.get(post.number, self._down_since)

    def _on_ready(self, post: Post, statuses: dict[str, Reply]) -> None:
        now = time.monotonic()
        if start := self._gap_start(post):
            seconds = now - start
            if post.number in self._up_since:
                seconds = min(seconds, max(self.tally.lost_seconds(*each) for each in statuses.items()))
            self.gaps, self.gap_seconds = self.gaps + 1, self.gap_seconds + seconds
            log.warning("a shard is back, with a gap", shard=post.number, seconds_at_most=round(seconds, 1))
        self._up_since[post.number] = now
        for part, status in statuses.items():
            self.tally.note(part, status)
        post.up.set()
        for fit in {fit for part in post.parts for fit in part.fits}:
            post.send("drop", fit, list(self._keys.owners[fit]))

    def _on_claim(self, part: str, fit: str, keys: list[str]) -> None:
        places = {each.name: each for _, each in self.seats}
        for owner, key in self._keys.claim(part, fit, keys).items():
            read = self.config.fits_of
            first, second = (
                min(p for p in places[name].places if fit in read(p[0])) for name in (owner, part)
            )
            if (tie := (fit, first, second)) not in self.folders.ledger.ties:
                self.folders.ledger.ties.append(tie)
                log.warning(
                    "a key came by two endpoints, so their parts join", fit=fit, key=key, ends=tie[1:]
                )
            self._muted |= {owner, part}
            self.tied.set()
        for post in self.posts:
            if post.up.is_set() and any(fit in each.fits and each.name != part for each in post.parts):
                post.send("drop", fit, keys)
