// The page: it follows the open document and draws the screen that the address names.

import { keepingPlace } from "../../web/static/chat.js";
import { h, render } from "../../web/static/dom.js";
import { follow } from "../../web/static/live.js";
import { confirm, empty, icon, iconButton, toast } from "../../web/static/widgets.js";
import { blocks, restoreDrafts } from "./blocks.js";
import { home, loadHome, welcome } from "./home.js";
import { history, research } from "./records.js";
import { act, app, bar, root, ROOT } from "./shell.js";
import { talk } from "./talk.js";
import { tasks } from "./tasks.js";

const TABS = { plan: blocks, tasks, research, history };
let stop;

function route() {
  const [, id, tab] = location.hash.match(/^#\/d\/(\w+)(?:\/(\w+))?/) ?? [];
  return { id: id ?? null, tab: Object.hasOwn(TABS, tab) ? tab : "plan" };
}

function tabs(state, current) {
  const open = state.questions.filter((it) => it.status === "open").length;
  const link = (name, label, count) =>
    h(
      "a",
      { href: `#/d/${app.id}/${name}`, "aria-current": name === current ? "page" : null },
      label,
      count > 0 && h("span.count", { class: name, "aria-hidden": true }, `${count}`),
    );
  return h(
    "nav.tabs",
    link("plan", "Plan", open),
    link("tasks", "Tasks", state.graph.tasks.length),
    state.research.length > 0 && link("research", "Research", state.research.length),
    link("history", "History"),
  );
}

function heading({ title, repository, me }) {
  const input = h("input.title", {
    key: title, // a new element, since an input keeps what was typed into it
    value: title,
    "aria-label": "Title",
    maxlength: 120,
    readonly: !me.writable,
    onchange: ({ target }) => act("rename", { title: target.value }),
    onkeydown: ({ key, target }) => key === "Enter" && target.blur(),
  });
  return [h("a.crumb", { href: "#/" }, repository), h("span.muted.slash", "/"), input];
}

async function remove() {
  const text = "Its text, tasks, chat and history are deleted for everyone, for good.";
  if (!(await confirm(`Delete “${app.state.title}”?`, text, "Delete"))) return;
  await act("delete");
  location.hash = "#/";
}

function plan(state) {
  if (state?.refused?.status === 401) return welcome(state.refused.message);
  if (state?.refused) {
    const back = h("a.button", { href: "#/" }, "See your plans");
    return [bar(), empty("shield", "You cannot open this plan", state.refused.message, back)];
  }
  if (!state?.me) return bar();
  const { tab } = route();
  const label = "Download as Markdown";
  const href = `${ROOT}/documents/${app.id}/plan.md`;
  const download = { href, download: `${state.title}.md`, title: label, "aria-label": label };
  return [
    bar(
      state.me.login,
      heading(state),
      tabs(state, tab),
      h("a.icon-button", download, icon("download")),
      state.me.writable && iconButton("trash", "Delete this plan", remove),
    ),
    h(
      ".panes",
      { key: app.id },
      h(".page", { key: tab }, h(".sheet", { class: tab }, TABS[tab](state))),
      talk(state),
    ),
  ];
}

function redraw() {
  const trouble = app.offline ? "The connection is lost. Trying again…" : app.state?.trouble;
  const draw = () =>
    render(
      root,
      h(
        "main.screen",
        h(".offline", { role: "status", hidden: !trouble }, trouble),
        app.id ? plan(app.state) : home(),
      ),
    );
  keepingPlace(draw);
  document.title = app.state?.title ? `${app.state.title} · Planner` : "Planner";
}

/** `first` is the oldest entry of the chat that is wanted, if not just the latest few. */
function reconnect(first = "") {
  const update = (change) => (Object.assign(app, change), redraw());
  stop?.();
  stop =
    app.id &&
    follow(
      `${ROOT}/documents/${app.id}/state?first=${first}`,
      (state) => update({ state, offline: false }),
      () => update({ offline: true }),
    );
}

function navigate() {
  for (const box of document.querySelectorAll("dialog")) box.close();
  const { id } = route();
  if (id !== app.id) {
    Object.assign(app, { id, state: null, offline: false });
    if (id) restoreDrafts();
    reconnect();
  }
  if (!id) loadHome();
  redraw();
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, "bad");
});

if (root.dataset.who === "stranger") {
  render(root, h("main.screen", welcome(root.dataset.problem)));
} else {
  const wanted = sessionStorage.getItem("planner/return");
  sessionStorage.removeItem("planner/return");
  if (wanted?.startsWith("#")) location.replace(wanted);
  Object.assign(app, { redraw, reconnect });
  addEventListener("hashchange", navigate);
  addEventListener("focus", () => app.id || loadHome());
  navigate();
}
