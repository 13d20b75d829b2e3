// Manage: memory, which is only read here, and background tasks.

import { h } from "../../web/static/dom.js";
import { badge, button, confirm, field, form, select } from "../../web/static/widgets.js";
import { currentFolder, item, labelled, list, section, submitButton, tabbed } from "./page.js";
import { act, app, asked, link } from "./shell.js";

const TONES = {
  running: "busy",
  ok: "good",
  failed: "bad",
  partial: "warn",
  denied: "warn",
  over_budget: "warn",
};
const WHEN = [
  ["at", "Once, at"],
  ["every", "Every"],
  ["cron", "By a cron line"],
];
const POLL = 2000; // another process runs the tasks

export function manage(page) {
  return tabbed("manage", "Manage", { memory: ["Memory", memory], tasks: ["Tasks", tasks] }, page);
}

function memory() {
  const known = asked("memory/listing");
  const origin = (it) => h("span.muted.small", [it.source, it.when].filter(Boolean).join(" · "));
  return (
    known && [
      section(
        "Facts",
        "The agent is told these in every conversation. To add one, type /remember in a chat.",
        list(
          known.facts.map((it) => item(it.id, it.value, origin(it))),
          "It knows no facts about you yet.",
        ),
      ),
      section(
        "Notes",
        "The latest ones. They are recalled when a request touches on them.",
        list(
          known.notes.map((it) => h(".item", h("p.grow", it.text), origin(it))),
          "There are no notes yet.",
        ),
      ),
    ]
  );
}

let polling;

function tasks() {
  clearTimeout(polling);
  polling = setTimeout(app.redraw, POLL);
  const known = asked("tasks/listing", {}, Math.floor(Date.now() / POLL));
  if (!known) return null;
  const waiting = known.tasks.some((it) => it.status === "pending");
  const start = button("Run them while the app is open", () => act("tasks/work"));
  return [
    section(
      "Background tasks",
      "Each runs with nobody to ask, so changes that need an approval are kept for you to review.",
      known.unattended &&
        waiting &&
        h(".changed", h("span.grow.warn", "No worker is running, so nothing will start."), start),
      list(known.tasks.map(task), "No tasks yet."),
    ),
    currentFolder() &&
      section(
        "New task",
        "",
        form(
          ".fields",
          (fields) => act("tasks/create", fields),
          h(
            ".wide",
            field("Request", "message", {
              required: true,
              placeholder: "Run the tests, and fix what fails",
            }),
          ),
          h(
            ".wide",
            labelled(
              "Folder",
              select(
                [...new Set([currentFolder(), ...app.state.folders.map((it) => it.path)])],
                undefined,
                { name: "folder" },
              ),
            ),
          ),
          labelled(
            "Mode",
            select(
              app.modes.map((it) => it.name),
              undefined,
              { name: "mode" },
            ),
          ),
          labelled("Repeat", select(WHEN, undefined, { name: "how" })),
          field("When (empty: now)", "when", { placeholder: "18:30, 2h or 0 9 * * *" }),
          submitButton("Add task"),
        ),
      ),
  ];
}

function task({ id, title, status, folder, schedule, next, session }) {
  const change = (action) => () => act("tasks/change", { id, action });
  const cancel = async () =>
    (await confirm(
      "End this task?",
      `“${title}” will not run again, and a run in progress is stopped.`,
      "End it",
    )) && change("cancel")();
  const open = ["pending", "running", "paused"].includes(status);
  return item(
    [title, badge(status.replace("_", " "), TONES[status])],
    `${[schedule, next && schedule !== `at ${next}` && `next at ${next}`].filter(Boolean).join(" · ")}\n${folder}`,
    session && h("a.button.quiet", { href: link("chat", session) }, "Last run"),
    open && [
      status === "paused" ? button("Resume", change("resume")) : button("Pause", change("pause")),
      button("End", cancel, "danger"),
    ],
  );
}
