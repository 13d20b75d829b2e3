// Tasks as a graph: each stands to the right of those that it comes after.

import { h } from "./dom.js";
import { badge, icon } from "./widgets.js";

const NODE = 100; // widths, in the drawing's own units
const GAP = 16;

const LOOKS = {
  working: ["busy", "spinner"],
  checking: ["busy", "spinner"],
  ready: ["busy", "check"],
  verified: ["good", "check"],
  answered: ["good", "check"],
  done: ["good", "check"],
  unverified: ["warn", "check"],
  conflict: ["warn", "alert"],
  denied: ["warn", "cross"],
  failed: ["bad", "cross"],
  skipped: ["", "minus"],
};

export function verdict(status) {
  const [tone, name] = LOOKS[status] ?? ["", "clock"];
  return badge([icon(name), status], tone);
}

/** `tasks` are {id, title, after, status, facts}; `open(id)` is called for the one picked. */
export function graph(tasks, open) {
  const places = layout(tasks);
  const columns = 1 + Math.max(0, ...[...places.values()].map((it) => it.column));
  const rows = 1 + Math.max(0, ...[...places.values()].map((it) => it.row));
  const tracks = Array(columns).fill(`minmax(0, ${NODE}fr)`).join(` ${GAP}fr `);
  const edges = tasks.flatMap((task) =>
    task.after
      .filter((id) => places.has(id))
      .map((id) => edge(places.get(id), places.get(task.id))),
  );
  const viewBox = `0 0 ${columns * (NODE + GAP) - GAP} ${rows}`;
  return h(
    ".graph-scroll",
    h(
      ".graph",
      { style: `grid-template-columns: ${tracks}; min-width: ${columns * 200}px` },
      h("svg.edges", { viewBox, preserveAspectRatio: "none", "aria-hidden": true }, edges),
      tasks.map((task) => node(task, places.get(task.id), open)),
    ),
  );
}

function layout(tasks) {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const places = new Map();
  const taken = new Set();
  const place = (task) => {
    if (places.has(task.id)) return places.get(task.id);
    const spot = { column: 0, row: 0 };
    places.set(task.id, spot); // first, so that a cycle ends
    const before = task.after.filter((id) => byId.has(id)).map((id) => place(byId.get(id)));
    if (before.length) {
      spot.column = 1 + Math.max(...before.map((it) => it.column));
      spot.row = Math.min(...before.map((it) => it.row));
    }
    while (taken.has(`${spot.column} ${spot.row}`)) spot.row++;
    taken.add(`${spot.column} ${spot.row}`);
    return spot;
  };
  tasks.forEach(place);
  return places;
}

function edge(from, to) {
  const [x1, x2] = [from.column * (NODE + GAP) + NODE, to.column * (NODE + GAP)];
  const [y1, y2] = [from.row + 0.5, to.row + 0.5];
  const bend = (x, a, b) => `C${x + GAP / 2} ${a} ${x + GAP / 2} ${b} ${x + GAP} ${b}`;
  if (to.column - from.column < 2) return h("path", { d: `M${x1} ${y1}${bend(x1, y1, y2)}` });
  const lane = from.row + 1; // between two rows, where it passes behind no task
  return h("path", {
    d: `M${x1} ${y1}${bend(x1, y1, lane)}H${x2 - GAP}${bend(x2 - GAP, lane, y2)}`,
  });
}

function node(task, { column, row }, open) {
  const after = task.after.length ? `, after ${task.after.join(", ")}` : "";
  return h(
    "button.node",
    {
      type: "button",
      key: task.id,
      class: LOOKS[task.status]?.[0],
      style: `grid-area: ${row + 1} / ${2 * column + 1}`,
      "aria-label": `Task ${task.id}${after}: ${task.status}`,
      onclick: () => open?.(task.id),
    },
    h(".node-head", h("strong", task.id), verdict(task.status)),
    h(".node-title", task.title),
    (task.facts ?? []).map((it) => h(".node-facts", it)),
  );
}
