// The task graph: reading it, approving it, running it, and each task's verdict.

import { ENDINGS } from "../../web/static/chat.js";
import { h } from "../../web/static/dom.js";
import { graph, verdict } from "../../web/static/graph.js";
import {
  badge,
  button,
  counted,
  dialog,
  empty,
  icon,
  iconButton,
  toast,
} from "../../web/static/widgets.js";
import { act, app } from "./shell.js";
import { suggestion } from "./talk.js";

const RUNS = { ...ENDINGS, running: ["Running", "busy"], lost: ["Went silent", "warn"] };

function statusOf(id, { run, verdicts }) {
  const status = verdicts[id]?.status ?? "waiting";
  if (!run) return "planned";
  return run !== "running" && ["waiting", "working"].includes(status) ? "no verdict" : status;
}

async function run() {
  const link = await act("run_link");
  const command = `atomic-agent run --plan ${link}`;
  const copy = () => navigator.clipboard.writeText(command).then(() => toast("Copied."));
  dialog(
    "Run these tasks",
    h("p", "Run this in your checkout of ", h("strong", app.state.repository), ":"),
    h(".command", h("code", command), iconButton("copy", "Copy the command", copy)),
    h(
      "p.muted",
      "Your own planner and workers do the work, with your usual approvals. Only each task's " +
        "verdict and the names of its files come back to this page.",
    ),
    h(
      ".actions",
      h("span.muted.small.grow", "The link acts for you for 7 days, so keep it to yourself."),
      h("a.button", { href: link, download: "plan.json" }, icon("download"), "Download plan.json"),
    ),
  );
}

function head(about, writable) {
  const { tasks, approved, approver, revisions, runner } = about;
  const standing = approved
    ? `Approved by ${approver}`
    : approver
      ? `Changed since ${approver} approved it`
      : "Waiting for a person's approval";
  const action = approved
    ? button([icon("play"), "Run"], run, "primary", { disabled: about.run === "running" })
    : button([icon("check"), "Approve"], () => act("approve", { revisions }), "primary");
  return h(
    ".actions",
    h(
      ".grow",
      h(".actions", h("h1", counted(tasks.length, "task")), about.run && badge(...RUNS[about.run])),
      h("p.muted", standing, runner && ` · run by ${runner}`),
    ),
    writable && action,
  );
}

function details({ id, title, context, goal, acceptance, dependsOn }, about) {
  const files = about.verdicts[id]?.files ?? [];
  return h(
    "section.card.task",
    { key: id, id: `task-${id}`, tabindex: -1, "aria-label": `Details of ${id}` },
    h(".card-head", h("code", id), h("h2.grow", title), verdict(statusOf(id, about))),
    h(
      ".card-body",
      h("p", goal),
      context && h("p.muted", context),
      h(
        "ul",
        acceptance.map((it) => h("li", it)),
      ),
      dependsOn.length > 0 && h("p.muted.small", `After ${dependsOn.join(", ")}`),
      files.length > 0 && h("p.muted.small", icon("diff"), " ", h("code", files.join(", "))),
    ),
  );
}

export function tasks({ graph: about, me }) {
  if (!about.tasks.length)
    return empty(
      "graph",
      "No tasks yet",
      "When the plan is ready, the Planner turns it into tasks for you to approve and run.",
      me.writable && suggestion("Break it into tasks", "primary"),
    );
  const nodes = about.tasks.map((it) => ({
    ...it,
    after: it.dependsOn,
    status: statusOf(it.id, about),
  }));
  const open = (id) => document.getElementById(`task-${id}`).focus();
  return [
    head(about, me.writable),
    h("section.card.board", { "aria-label": "Task graph" }, graph(nodes, open)),
    about.tasks.map((it) => details(it, about)),
  ];
}
