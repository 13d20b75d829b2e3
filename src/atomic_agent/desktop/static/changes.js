// A folder's change sets, and the diff of one.

import { diff, diffstat } from "../../web/static/diff.js";
import { h, memo } from "../../web/static/dom.js";
import { badge, button, counted, empty, icon, toast } from "../../web/static/widgets.js";
import { asked, call, guarded, link, refresh, rowsIn } from "./shell.js";

const STATES = {
  applied: ["Applied", "good"],
  undone: ["Undone", ""],
  kept: ["Kept, not applied", "warn"],
  failed: ["Did not pass", "bad"],
};

export function changes(about, picked) {
  return guarded(() => {
    const sets = asked("changes/listing", { id: about.id }, about.settled);
    if (!sets) return null;
    if (!sets.length)
      return empty(
        "diff",
        "No changes yet",
        "Each set of changes to this folder is listed here, where you can read it and undo it.",
      );
    const current = sets.find((it) => it.id === picked) ?? sets[0];
    const row = (it) =>
      h(
        "a.set",
        {
          key: it.id,
          href: link("chat", about.id, "changes", it.id),
          "aria-current": it === current ? "page" : null,
        },
        h("span.clip", it.title),
        h(
          "span.muted.small.clip",
          h("span", { class: STATES[it.state][1] }, STATES[it.state][0]),
          ` · ${it.when}`,
        ),
      );
    return h(
      ".split",
      h("nav.sets", { "aria-label": "Change sets" }, sets.map(row)),
      h(
        ".viewer",
        { key: current.id },
        guarded(() => viewer(about, current)),
      ),
    );
  });
}

function viewer({ id, busy }, set) {
  const shown = asked("changes/diff", { id, name: set.id });
  const files = shown?.files;
  const run = (name) => async () => {
    toast(await call(`changes/${name}`, { id, name: set.id }));
    refresh({ only: "changes/listing" }); // the diff is the same, and may be large
  };
  const [label, kind] = {
    applied: [[icon("undo"), "Undo"]],
    undone: ["Apply again", "primary"],
    kept: ["Apply", "primary"],
    failed: ["Apply anyway", "danger"],
  }[set.state];
  return [
    h(
      ".viewer-head",
      h(
        ".grow",
        h("h2", set.title),
        h(
          ".actions.small.muted",
          badge(...STATES[set.state]),
          files && [counted(files.length, "file"), diffstat(files)],
        ),
      ),
      button(label, run(set.state === "applied" ? "undo" : "apply"), kind, { disabled: busy }),
    ),
    shown
      ? memo("diff", shown, () => diff(shown, rowsIn(id)))
      : h("p.activity", icon("spinner"), "Comparing…"),
  ];
}
