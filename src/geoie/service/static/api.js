// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

const base = location.origin + location.pathname;
const PATIENCE_MS = 250;

// The service's own messages are for programmers, so the page words each failure itself.
const FAILURES = {
  0: "The service does not answer. Is geoie serve still running?",
  401: "The service wants its token. Reload the page to give it.",
  404: "The model does not know that place.",
  503: "The service is busy.",
};

function failure(status) {
  return Object.assign(new Error(FAILURES[status] ?? "The service could not answer that."), { status });
}

/** `failed` says that a request was lost through no fault of its own, and is worth repeating. */
export const connection = { failed: false };

async function call(path, options) {
  const response = await fetch(new URL(path, base), options).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (response?.ok && body) return body;
  const status = response && !response.ok ? response.status : 0;
  connection.failed ||= status === 0 || status > 500;
  throw failure(status);
}

export const get = call;

export const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/**
 * Return a function that loads and then shows, but only if it has not been called again meanwhile.
 * A call waits briefly for the load before it, so that a drag does not flood the service.
 */
export function latest(load, show, fail) {
  let calls = 0;
  let running = null;
  return async (...given) => {
    const turn = ++calls;
    await Promise.race([running, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]);
    if (turn !== calls) return;
    running = Promise.resolve(load(...given)).then(
      (loaded) => turn === calls && show(loaded, ...given),
      (error) => turn === calls && fail(error));
    await running;
  };
}
