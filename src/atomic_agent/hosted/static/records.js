// What is kept beside a plan: research reports, and every change to its text.

import { ENDINGS } from "../../web/static/chat.js";
import { h, markup } from "../../web/static/dom.js";
import { badge, button, empty, iconButton, toast } from "../../web/static/widgets.js";
import { act, app, avatar } from "./shell.js";

const STATES = { ...ENDINGS, queued: ["Queued", ""], running: ["Researching", "busy"] };
let past = { of: null, revisions: null };

export function research(state) {
  const job = ({ id, question, by, status, summary, report, reason }) =>
    h(
      "section.card.report",
      { key: id },
      h(
        ".card-head",
        h("h2.grow", question),
        badge(...STATES[status]),
        state.me.writable &&
          ["queued", "running"].includes(status) &&
          button("Stop", () => act("stop", { job: id }), "quiet"),
      ),
      h(
        ".card-body",
        h("p.muted.small", `Asked for by ${by}`),
        summary && h("strong", summary),
        report && markup(".prose", report),
        reason && h("p.reason", reason),
      ),
    );
  return state.research.length
    ? state.research.map(job)
    : empty("search", "No research yet", "Ask @planner to research a question in the background.");
}

async function load(into, before) {
  const more = await act("history", { before });
  into.revisions = before ? [...into.revisions, ...more] : more;
  app.redraw();
}

function revision({ revision, by, when, changes }) {
  const copy = (text) => navigator.clipboard.writeText(text).then(() => toast("Copied."));
  const change = ([sign, text]) =>
    h(
      ".change",
      { class: sign === "+" ? "added" : "removed" },
      h("span", sign === "+" ? "+" : "−"),
      h("pre", text),
      iconButton("copy", "Copy this text", () => copy(text)),
    );
  return h(
    "section.revision",
    { key: revision },
    h(".actions", avatar(by), h("strong", by), h("span.muted", `revision ${revision} · ${when}`)),
    h(".changes", changes.map(change)),
  );
}

export function history(state) {
  if (past.of !== app.id || past.at !== state.revision) {
    past = { of: app.id, at: state.revision, revisions: past.of === app.id && past.revisions };
    load(past);
  }
  if (!past.revisions) return null;
  const oldest = past.revisions.at(-1)?.revision;
  if (!oldest)
    return empty("clock", "No changes yet", "Any text that is replaced or deleted stays here.");
  return [
    past.revisions.map(revision),
    oldest > 1 && button("Show earlier changes", () => load(past, oldest)),
  ];
}
