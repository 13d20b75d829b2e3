// Settings: importing from other agents.

import { fold } from "../../web/static/chat.js";
import { h } from "../../web/static/dom.js";
import { badge, button, counted, dialog, icon, meter } from "../../web/static/widgets.js";
import { item, list, section } from "./page.js";
import { act, app, asked, problem } from "./shell.js";

const TONES = { migrated: "good", conflict: "warn", error: "bad" };

export function importing() {
  const sources = asked("imports/sources");
  const row = ({ id, title, found }) =>
    item(
      [title, found && badge("found", "good")],
      found ? "" : "Not found in your home folder",
      button("Preview", () => preview(id, title), "", {
        disabled: !found,
        "aria-label": `Preview ${title}`,
      }),
    );
  return (
    sources &&
    section(
      "Import from another agent",
      "Its own files are only read. You see what would be copied before anything is.",
      list(sources.map(row)),
    )
  );
}

export async function importAll(sources) {
  for (const source of sources)
    await run(dialog(`Import from ${source}`), { source, dry_run: false, secrets: false });
}

function preview(source, title) {
  return run(dialog(`Import from ${title}`), { source, dry_run: true, secrets: false });
}

async function run(box, settings) {
  const doing = settings.dry_run ? "Looking…" : "Importing…";
  box.redraw = () => {
    const { importing: so } = app.state;
    box.show(h("p.activity", icon("spinner"), doing), so && meter(so.label, so.done, so.total));
  };
  box.redraw();
  const outcome = await act("imports/run", settings).then(
    (answer) => report(box, settings, answer),
    (error) => problem(error.message),
  );
  box.redraw = null;
  box.show(outcome);
}

function report(box, settings, { remarks, counts }) {
  const word = (status) =>
    status !== "migrated" ? status : settings.dry_run ? "to import" : "imported";
  const total = ([kind, statuses]) =>
    item(
      kind,
      "",
      Object.entries(statuses)
        .filter(([, count]) => count)
        .map(([status, count]) =>
          badge(`${count.toLocaleString("en")} ${word(status)}`, TONES[status]),
        ),
    );
  const remark = (it) =>
    h(
      "p.small",
      h("span", { class: TONES[it.status] ?? "muted" }, `${word(it.status)} `),
      h("code", it.name),
      h("span.muted", ` ${it.detail}`),
    );
  const onchange = ({ target }) => run(box, { ...settings, secrets: target.checked });
  return [
    list(Object.entries(counts).map(total), "There is nothing to import."),
    remarks.length > 0 &&
      fold(".step", counted(remarks.length, "remark"), h(".remarks", remarks.map(remark))),
    settings.dry_run
      ? h(
          ".actions",
          h(
            "label.tick.grow",
            h("input", { type: "checkbox", checked: settings.secrets, onchange }),
            "Copy its keys too",
          ),
          button("Import", () => run(box, { ...settings, dry_run: false }), "primary"),
        )
      : h(
          ".actions.end",
          button("Done", () => box.close(), "primary"),
        ),
  ];
}
