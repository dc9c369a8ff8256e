// A simulated oven that warms by 0.5 degrees a second, and reports 20 times a second.
import { setTimeout as sleep } from "node:timers/promises";
import { encode } from "@msgpack/msgpack";
import { XPublisher } from "zeromq";

const [endpoint, topic, count = Infinity] = process.argv.slice(2);
if (topic === undefined) {
  console.error("usage: node sensor.js ENDPOINT TOPIC [COUNT]");
  process.exit(2);
}

// A PUB drops what it sends before fitd has subscribed. An XPUB can wait for that.
const socket = new XPublisher({ linger: 1000 });
await socket.bind(endpoint);
await socket.receive();

const start = Date.now() / 1000;
for (let seq = 0; seq < Number(count); seq++) {
  const t = Date.now() / 1000;
  const temp = 20 + 0.5 * (t - start) + 0.02 * (Math.random() - 0.5);
  await socket.send([topic, encode({ seq, t, temp })]);
  while (socket.readable) await socket.receive(); // later subscriptions would pile up
  await sleep(50);
}
socket.close();
