// What every screen uses: the server's state, the address, and ways to call and to redraw.

import { h } from "../../web/static/dom.js";
import { post } from "../../web/static/live.js";
import { icon, iconButton } from "../../web/static/widgets.js";

export const ROOT = new URL("../..", import.meta.url);
export const COMMAND = /Mac/.test(navigator.platform) ? "⌘" : "Ctrl+";

export const app = {
  state: null, // the server's
  modes: null,
  folder: null, // the one that Settings is about
  narrowed: false, // the sidebar is hidden
  offline: false,
  redraw: null,
  reconnect: null,
};

export function call(name, body) {
  return post(new URL(name, ROOT), body);
}

/** What `diff` needs to get more rows of a diff in this conversation. */
export function rowsIn(id) {
  return (place) => call("changes/rows", { id, ...place });
}

/** The parts of the address after "#/". */
export function route() {
  return location.hash.slice(2).split("/").filter(Boolean).map(decodeURIComponent);
}

export function link(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

export function go(...parts) {
  location.hash = link(...parts);
}

const fetched = new Map();

/**
 * A call's answer, or undefined until it comes. It is asked again whenever `version` differs, and
 * after `refresh`; meanwhile the old answer stays on screen.
 */
export function asked(name, body = {}, version = null) {
  const key = JSON.stringify([name, body]);
  if (!fetched.has(key)) fetched.set(key, { name, stale: true });
  const known = fetched.get(key);
  if ((known.stale || known.version !== version) && !known.waiting) {
    Object.assign(known, { stale: false, waiting: true, version });
    call(name, body)
      .then(
        (answer) => Object.assign(known, { answer, error: null }),
        (error) => (known.error = error),
      )
      .finally(() => {
        known.waiting = false;
        app.redraw();
      });
  }
  if (known.error) throw known.error;
  return known.answer;
}

export function refresh({ forget = false, only = "" } = {}) {
  if (forget) fetched.clear();
  for (const known of fetched.values()) known.stale ||= known.name.startsWith(only);
  app.redraw();
}

/** A call that changes something: what is on screen is asked for again. */
export function act(name, body) {
  return call(name, body).finally(refresh);
}

export function problem(text, ...more) {
  return h(".note.error", { role: "alert" }, icon("alert"), h("span.grow", text), more);
}

/** What `build` makes, or else why it could not. */
export function guarded(build) {
  try {
    return build();
  } catch (error) {
    return problem(error.message);
  }
}

export function toggleSidebar() {
  app.narrowed = !app.narrowed;
  app.redraw();
}

export function header(...children) {
  return h(
    "header.bar",
    iconButton("sidebar", `Show or hide the sidebar (${COMMAND}B)`, toggleSidebar),
    children,
  );
}

/** `pages` are [label, address, whether it is the current one]. */
export function tabs(pages) {
  return h(
    "nav.tabs",
    { "aria-label": "Sections" },
    pages.map(([label, href, current]) =>
      h("a", { href, "aria-current": current ? "page" : null }, label),
    ),
  );
}
