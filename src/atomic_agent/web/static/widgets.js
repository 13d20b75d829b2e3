// Small parts that every screen uses.

import { h, render } from "./dom.js";

const ICONS = {
  alert: "M12 4 3 20h18zM12 10v4M12 17v.01",
  atom: "M12 11.3a.7.7 0 1 0 0 1.4 .7.7 0 0 0 0-1.4zM4.2 4.2a11 4.4 45 0 0 15.6 15.6A11 4.4 45 0 0 4.2 4.2zM19.8 4.2A11 4.4 135 0 0 4.2 19.8 11 4.4 135 0 0 19.8 4.2z",
  chart: "M4 4v16h16M9 16v-4M13.5 16V8M18 16v-6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  chevron: "m9.5 6 6 6-6 6",
  clip: "m19 11-7 7a4.5 4.5 0 0 1-6.4-6.4l7.4-7.4a3 3 0 0 1 4.3 4.3l-7.3 7.2a1.4 1.4 0 0 1-2-2l6.5-6.5",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4.5l3 1.5",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  cross: "m6.5 6.5 11 11M17.5 6.5l-11 11",
  diff: "M6 3h8l5 5v13H6zM12.5 8.5v5M10 11h5M10 17h5",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  file: "M6 3h8l5 5v13H6zM13.5 3v5.5H19",
  folder: "M3.5 5.5h6l2 2.5h9v11h-17z",
  graph: "M3 9.5h6v5H3zM15 4h6v5h-6zM15 15h6v5h-6zM9 12h3M15 6.5h-3v11h3",
  layers: "m12 4 9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  minus: "M6 12h12",
  pencil: "m4 20 1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  play: "M7 4.5v15l12-7.5z",
  plus: "M12 5v14M5 12h14",
  question:
    "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM9.5 9.5a2.5 2.5 0 1 1 3.6 2.2c-.7.4-1.1.9-1.1 1.8M12 16.8v.01",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "m12 3 7.5 3v6c0 4-3 7.5-7.5 9-4.5-1.5-7.5-5-7.5-9V6z",
  sidebar: "M3.5 5h17v14h-17zM9.5 5v14",
  sliders: "M4 7h9M17 7h3M4 17h3M11 17h9M13 4.5h4v5h-4zM7 14.5h4v5H7z",
  spinner: "M12 4a8 8 0 1 1-8 8",
  stop: "M8 8h8v8H8z",
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  undo: "M8.5 5 4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H10",
};

export function icon(name) {
  return h(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("path", { d: ICONS[name] }),
  );
}

/** `kind` is "primary", "danger" or "quiet". */
export function button(label, onclick, kind = "", more = {}) {
  return h("button.button", { type: "button", class: kind, onclick, ...more }, label);
}

export function iconButton(name, label, onclick, more = {}) {
  return h(
    "button.icon-button",
    { type: "button", title: label, "aria-label": label, onclick, ...more },
    icon(name),
  );
}

/** `tone` is "good", "bad", "warn" or "busy". */
export function badge(text, tone = "") {
  return h("span.badge", { class: tone }, text);
}

export function empty(name, title, ...more) {
  return h(
    ".empty",
    icon(name),
    h("h3", title),
    more.map((it) => (typeof it === "string" ? h("p", it) : it)),
  );
}

export function meter(label, done, total) {
  const percent = Math.floor((100 * done) / Math.max(total, 1));
  return h(
    ".meter",
    h("span", label),
    h("progress", { max: 100, value: percent, "aria-label": label }),
    h("span", `${percent}%`),
  );
}

/** Plain text in which `this` is set as code. */
export function withCode(text) {
  return text
    .split(/`(.+?)`(?=[ ,:.]|$)/s)
    .map((part, index) => (index % 2 ? h("code", part) : part));
}

export function counted(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** A modal dialog. Returns it; its `show` replaces what it holds. Esc closes it. */
export function dialog(title, ...children) {
  const node = h("dialog", { "aria-label": title });
  const head = () =>
    h(
      "header",
      h("h2", title),
      iconButton("cross", "Close", () => node.close()),
    );
  node.show = (...content) => render(node, head(), h(".dialog-body", content));
  node.addEventListener("close", () => node.remove());
  node.show(children);
  document.body.append(node);
  node.showModal();
  return node;
}

/** Resolves to whether the user went ahead. */
export function confirm(title, text, label) {
  return new Promise((resolve) => {
    const cancel = button("Cancel", () => box.close(), "", { autofocus: true });
    const box = dialog(
      title,
      h("p", text),
      h(
        ".actions.end",
        cancel,
        button(label, () => box.close("yes"), "danger"),
      ),
    );
    box.addEventListener("close", () => resolve(box.returnValue === "yes"));
  });
}

export function toast(text, tone = "") {
  for (const old of document.querySelectorAll(".toast")) old.remove();
  const node = h(".toast", { class: tone, role: tone === "bad" ? "alert" : "status" });
  node.append(
    icon(tone === "bad" ? "alert" : "check"),
    h("span", text),
    iconButton("cross", "Dismiss", () => node.remove()),
  );
  // A modal dialog covers everything that is not inside it.
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(node);
  setTimeout(() => node.remove(), tone === "bad" ? 15000 : 4000);
}

/** A form whose `submit` gets the fields by name. It is cleared once that has succeeded. */
export function form(selector, submit, ...children) {
  const onsubmit = async (event) => {
    event.preventDefault();
    const node = event.currentTarget;
    await submit(Object.fromEntries(new FormData(node)));
    node.reset();
  };
  return h(`form${selector}`, { onsubmit, autocomplete: "off" }, children);
}

export function field(label, name, more = {}) {
  return h("label.field", h("span", label), h("input", { name, spellcheck: "false", ...more }));
}

/** `options` are values, or pairs of a value and its label. */
export function select(options, current, more = {}) {
  const pairs = options.map((it) => (Array.isArray(it) ? it : [it, it]));
  const chosen = (value) => (current === undefined ? {} : { selected: value === current });
  return h(
    "select",
    more,
    pairs.map(([value, label]) => h("option", { value, ...chosen(value) }, label)),
  );
}
