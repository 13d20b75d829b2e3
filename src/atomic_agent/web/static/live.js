// Talking to the server.

/** Keep a copy of the state that live.py streams. Returns a function that stops. */
export function follow(url, changed, lost) {
  let state = {};
  let source, again, drawing, release;
  const close = () => {
    clearTimeout(again);
    source?.close();
    source = null;
  };
  const connect = () => {
    source = new EventSource(url);
    source.onmessage = ({ data }) => {
      const { whole, put, drop } = JSON.parse(data);
      state = Object.assign(whole ? {} : state, put);
      for (const key of drop) delete state[key];
      // Frames that have queued up behind a slow drawing are drawn as one.
      drawing ??= setTimeout(() => ((drawing = null), changed(state)));
    };
    source.onerror = () => {
      source.close(); // its own retrying gives up for good after some kinds of failure
      again = setTimeout(connect, 700);
      lost();
    };
  };
  // A browser has six connections to a server, so only one hidden tab may keep its stream.
  const adapt = () => {
    release?.();
    if (!document.hidden) return source || connect();
    const shown = new Promise((resolve) => (release = resolve));
    navigator.locks?.request("stream", { ifAvailable: true }, (lock) =>
      lock ? shown : document.hidden && close(),
    );
  };
  connect();
  adapt();
  document.addEventListener("visibilitychange", adapt);
  return () => {
    document.removeEventListener("visibilitychange", adapt);
    clearTimeout(drawing);
    release?.();
    close();
  };
}

/** Call a function that calls.py exposes. Throws the server's own words. */
export async function post(url, body = {}) {
  const headers = { "content-type": "application/json" };
  const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) }).catch(
    () => {
      throw new Error("The server cannot be reached.");
    },
  );
  const answer = await reply.json().catch(() => null);
  if (!reply.ok) throw new Error(answer?.error?.message ?? `The server answered ${reply.status}.`);
  return answer;
}
