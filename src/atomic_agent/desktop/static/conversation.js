// One conversation: its chat, the card that waits, and a task's own transcript.

import { approval, checkList, entriesOf, transcript } from "../../web/static/chat.js";
import { h, memo } from "../../web/static/dom.js";
import { verdict } from "../../web/static/graph.js";
import { button, counted, dialog, icon, meter } from "../../web/static/widgets.js";
import { changes } from "./changes.js";
import { editor, focusEditor, restoreDraft } from "./editor.js";
import {
  app,
  asked,
  call,
  go,
  guarded,
  header,
  link,
  problem,
  route,
  rowsIn,
  tabs,
} from "./shell.js";
import { begin } from "./sidebar.js";
import { trustPrompt } from "./trust.js";

export function conversation(id, tab, change) {
  const { about, problem: why, title } = app.state;
  if (why?.id === id) return [header(h("h1.clip", title)), stranded(why)];
  if (about?.id !== id) return header();
  return [
    header(
      h("span.muted.crumb", { title: about.folder }, about.name, " /"),
      h("h1.clip.grow", title ?? "New conversation"),
      tabs([
        ["Chat", link("chat", id), !tab],
        ["Changes", link("chat", id, "changes"), tab],
      ]),
    ),
    tab ? changes(about, change) : [chat(about), editor(about)],
  ];
}

/** One that can be read, but cannot go on. */
function stranded({ id, text }) {
  const entries = entriesOf(app.state);
  const ways = [
    h("a.button", { href: link("settings") }, "Open Settings"),
    button("New conversation", () => begin()),
  ];
  return [
    h(
      ".chat-scroll",
      { key: `stranded ${id}` },
      h(".column.transcript", transcript(entries, { earlier: app.reconnect })),
    ),
    h(
      ".column.stranded",
      { key: "why" },
      problem(`This conversation cannot go on. ${text}`),
      h(".actions", ways),
    ),
  ];
}

function chat(about) {
  const { id } = about;
  const { card } = app.state;
  const trust = guarded(() => trustPrompt(about));
  const entries = entriesOf(app.state);
  const on = {
    earlier: app.reconnect,
    openTask: (board, task) => openTask(id, board, task),
    openChanges: (name) => go("chat", id, "changes", name),
  };
  const answer = async (choice, message) => {
    await call("chat/answer", { id, card: card.id, choice, message });
    focusEditor();
  };
  return h(
    ".chat-scroll",
    { key: id },
    !entries.length && !trust && !about.busy && opening(about),
    h(
      ".column.transcript",
      { key: "entries", role: "log", "aria-label": "Conversation", "aria-busy": about.busy },
      transcript(entries, on),
      about.steering.map((text) =>
        h(".said.queued", h(".bubble", text), h("span.muted.small", "Goes with the next request")),
      ),
      about.progress && meter(about.progress.label, about.progress.done, about.progress.total),
      about.busy && !card && h("p.activity", icon("spinner"), `${about.activity || "Working"}…`),
      card && memo(card.id, card.id, () => approval(card, answer, rowsIn(id))),
      trust,
    ),
  );
}

function opening({ name, model, workers }) {
  const role = (label, refs) =>
    h(".role", h("span.muted.small", label), h("strong.clip", refs.join(", ")));
  return h(
    ".empty.opening",
    icon("atom"),
    h("h2", `What shall we do in ${name}?`),
    h(
      ".roles",
      workers.length
        ? [role("Plans", [model]), icon("chevron"), role("Writes", workers)]
        : role("Works solo", [model]),
    ),
    h("p.small", "Type / for commands, @ for files, or ! to run a command yourself."),
  );
}

let settled = {};

/** After each drawing: what is new gets the scroll position and the focus that it needs. */
export function settle() {
  const scroller = document.querySelector(".chat-scroll");
  const card = scroller?.querySelector(".card.waiting");
  if (scroller && scroller !== settled.scroller) restoreDraft(route()[1]);
  if (card && card !== settled.card)
    card.scrollIntoView({
      block: card.offsetHeight + 32 > scroller.clientHeight ? "start" : "nearest",
    });
  settled = { scroller, card };
}

function openTask(id, board, task) {
  const box = dialog(`Task ${task}`);
  box.redraw = () => {
    const row = entriesOf(app.state)
      .find((it) => it.board === board)
      ?.rows.find((it) => it.card.id === task);
    if (!row) return box.close();
    const { card, status, worker, attempt, tokens, checks, result, activity } = row;
    const facts = [
      worker,
      attempt > 0 && `attempt ${attempt}`,
      tokens > 0 && counted(tokens, "token"),
    ].filter(Boolean);
    const detail = checks // which show their own output
      .reduce((text, it) => text.replace(`$ ${it.command}\n${it.output}`, ""), result?.detail ?? "")
      .trim();
    const stop =
      ["waiting", "working", "checking"].includes(status) &&
      button("Stop this task", () => call("chat/stop", { id, task }), "danger");
    const steps = () =>
      transcript(
        asked("chat/worker", { id, board, task }, [status, attempt, tokens, activity].join()) ?? [],
      );
    box.show(
      h(".actions", verdict(status), h("span.muted.grow", facts.join(" · ")), stop),
      h("p", card.title),
      card.files.length > 0 &&
        h("p.small", h("span.muted", "May change "), h("code", card.files.join(", "))),
      checkList(checks),
      detail && (status === "failed" ? problem(detail) : h("p.reason", detail)),
      h(".transcript.worker", guarded(steps)),
    );
  };
  box.redraw();
}
