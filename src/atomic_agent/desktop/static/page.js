// The parts that Settings, Manage and the first run are made of.

import { h } from "../../web/static/dom.js";
import { confirm, iconButton, select } from "../../web/static/widgets.js";
import { act, app, guarded, header, link, tabs } from "./shell.js";

/** `pages` maps a name in the address to its label and to the function that builds it. */
export function tabbed(screen, title, pages, wanted) {
  const current = Object.hasOwn(pages, wanted ?? "") ? wanted : Object.keys(pages)[0];
  const links = Object.entries(pages).map(([name, [label]]) => [
    label,
    link(screen, name),
    name === current,
  ]);
  return [
    header(h("h1.grow", title), tabs(links)),
    h(".page", { key: current }, h(".column", guarded(pages[current][1]))),
  ];
}

export function section(title, about, ...content) {
  return h(
    "section.section",
    { key: title },
    h("header", h("h2", title), about && h("p", about)),
    content,
  );
}

export function list(items, none) {
  return h(".list", items.length ? items : h(".item.none", none));
}

/** `title` is text, or text followed by badges. */
export function item(title, detail, ...controls) {
  const [name, ...badges] = [title].flat();
  return h(".item", h(".grow", h("strong", name), badges, detail && h("p", detail)), controls);
}

export function choice(name, value, title, detail, more = {}) {
  const [label, ...badges] = [title].flat();
  return h(
    "label.item",
    h("input", { type: "radio", name, value, ...more }),
    h(".grow", h("strong", label), badges, detail && h("p", detail)),
  );
}

export function labelled(label, control) {
  return h("label.field", h("span", label), control);
}

export function submitButton(label) {
  return h("button.button", label);
}

export function removeButton(what, consequence, name, body) {
  return iconButton(
    "trash",
    `Remove ${what}`,
    async () => (await confirm(`Remove ${what}?`, consequence, "Remove")) && act(name, body),
  );
}

/** The folder that the pages about a project show: the one last worked in, or picked. */
export function currentFolder() {
  return app.folder ?? app.state.folders[0]?.path ?? null;
}

export function folderPicker() {
  const onchange = ({ target }) => {
    app.folder = target.value;
    app.redraw();
  };
  return select(
    app.state.folders.map((it) => it.path),
    currentFolder(),
    { "aria-label": "Folder", onchange },
  );
}
