// Calls to the service. Addresses are relative, so the page also works under a proxy's prefix.

const base = location.origin + location.pathname;

async function call(path, options) {
  const response = await fetch(new URL(path, base), options).catch(() => {
    throw new Error("The service does not answer. Is geoie serve still running?");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) throw new Error(body?.detail ?? `The service answered ${response.status}.`);
  return body;
}

export const get = (path, query) => call(query ? `${path}?${new URLSearchParams(query)}` : path);

export const post = (path, body) =>
  call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/**
 * A function that loads and then shows. One load runs at a time, and of the calls made meanwhile
 * only the last follows, so a drag never floods the service and an old answer never wins.
 */
export function latest(load, show, fail) {
  let running = false;
  let waiting = null;
  return async (...given) => {
    waiting = given;
    if (running) return;
    running = true;
    while (waiting) {
      const taken = waiting;
      waiting = null;
      try {
        show(await load(...taken), ...taken);
      } catch (error) {
        fail(error.message);
      }
    }
    running = false;
  };
}
