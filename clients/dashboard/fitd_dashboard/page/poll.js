// Asks the server again and again, one request at a time, so a slow browser only asks less often.

const PATIENCE_MS = 8000;

// `show` gets {ok, status, body}, or null if the server is out of reach. Returns a function that starts over at once.
export function poll(address, pauseMs, show) {
  let round = new AbortController();

  async function run(signal) {
    while (!signal.aborted) {
      const began = performance.now();
      const url = document.hidden ? null : address();
      if (url) {
        const answer = await ask(url, signal);
        if (!signal.aborted) await show(answer).catch(reportError);
      }
      await new Promise((resume) => setTimeout(resume, Math.max(pauseMs, performance.now() - began)));
    }
  }

  function restart() {
    round.abort();
    round = new AbortController();
    run(round.signal);
  }

  document.addEventListener("visibilitychange", restart);
  restart();
  return restart;
}

async function ask(url, signal) {
  try {
    const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });
    return { ok: response.ok, status: response.status, body: await response.json() };
  } catch {
    return null;
  }
}
