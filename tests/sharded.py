"""A real `fitd run` on workers, whose one input dials two publishers, `east` and `west`."""

from contextlib import suppress

import msgpack
import psutil
import zmq

from live import LiveDaemon, wait_until_ended

LINE = {"model": "polynomial", "degree": 1, "x": "x", "y": "y"}


class Sharded(LiveDaemon):
    def __init__(self, fits, *flags):
        super().__init__(fits, sections={"state": {"dir": "state", "every": "1h"}})
        self.flags, self.publishers = flags, {}
        for name in ("east", "west"):
            publisher = self.publishers[name] = self.context.socket(zmq.XPUB)
            publisher.rcvtimeo, publisher.xpub_verbose = 30_000, True
            publisher.bind(self.endpoint(name))
        self.sections["input.test"] = {"connect": [self.endpoint(name) for name in self.publishers]}

    def start(self):
        super().start()
        self.await_subscriptions()
        return self

    def restart(self, *flags):
        family = self.family()
        assert self.stop() == 0
        wait_until_ended(family)
        self.flags = flags
        self.start()

    def await_subscriptions(self, names=("east", "west")):
        """Each fit's, once."""
        topics = {options["topic"] for name, options in self.sections.items() if name.startswith("fit.")}
        for name in names:
            wanted = {b"\1" + topic.encode() for topic in topics}
            while wanted:
                wanted.discard(self.publishers[name].recv())

    def publish(self, name, topic, payload):
        self.publishers[name].send_multipart([topic.encode(), msgpack.packb(payload)])
        self.sent += 1

    def counts(self, **choice):
        return {result["key"]: result["n"] for result in self.results(**choice)}

    def shard(self, name):
        """The status of the one that reads this publisher."""
        return next(s for s in self.ask("status")["shards"] if self.endpoint(name) in str(s["parts"]))

    def await_gaps(self, count):
        return self.until(
            lambda status: (
                status["gaps"]["count"] >= count and {s["state"] for s in status["shards"]} == {"up"}
            )
        )

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def close(self):
        with suppress(psutil.NoSuchProcess):
            for process in self.family() if self.process else ():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        super().close()
