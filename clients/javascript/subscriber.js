// Prints each result's key, status, value and standard error: at the inputs X, or else at its newest time.
import { decode } from "@msgpack/msgpack";
import { Subscriber } from "zeromq";
import { predict } from "./predict.js";

const [endpoint, prefix, ...inputs] = process.argv.slice(2);
if (prefix === undefined) {
  console.error("usage: node subscriber.js ENDPOINT PREFIX [X...]");
  process.exit(2);
}

const socket = new Subscriber();
socket.connect(endpoint);
socket.subscribe(prefix);

for await (const [, payload] of socket) {
  const result = decode(payload);
  const line = [JSON.stringify(result.key), result.status];
  if (result.local) {
    const { value, stderr } = predict(result.local, inputs.length ? inputs.map(Number) : [result.t]);
    line.push(value, "+-", stderr ?? "unknown");
  }
  console.log(line.join(" "));
}
