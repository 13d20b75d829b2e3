// The message editor, with the mode switch, attached files and slash commands.

import { diff } from "../../web/static/diff.js";
import { h } from "../../web/static/dom.js";
import { badge, button, dialog, icon, iconButton, select } from "../../web/static/widgets.js";
import { act, app, call, COMMAND, go, rowsIn } from "./shell.js";

const FILE_LIMIT = 20e6; // what a request can carry; the server has tighter limits of its own
const DRAFT_LIMIT = 1e6; // characters that outlive a reload
let chosen = 0; // among the suggestions
let dismissed = false;

const area = () => document.querySelector(".editor textarea");

export function focusEditor() {
  area()?.focus();
}

export function restoreDraft(id) {
  setText(id, sessionStorage.getItem(`draft ${id}`) ?? "");
  focusEditor();
}

function setText(id, text) {
  // The browser keeps only a few megabytes, and throws past that.
  if (text && text.length <= DRAFT_LIMIT) sessionStorage.setItem(`draft ${id}`, text);
  else sessionStorage.removeItem(`draft ${id}`);
  const node = area();
  if (!node || app.state.about?.id !== id) return;
  if (node.value !== text) node.value = text;
  node.nextSibling.textContent = `${text.slice(0, 4000)} `;
}

function suggestions() {
  const typed = !dismissed && /^\/([\w-]*)$/.exec(area()?.value ?? "");
  return typed
    ? app.vocabulary.commands.filter((it) => it.name.startsWith(typed[1].toLowerCase()))
    : [];
}

/** Send a message, or run a slash command and show what it gives. */
export async function submit(id, text) {
  const outcome = await act("chat/submit", { id, text });
  document.querySelector("dialog.panel")?.close();
  if (outcome?.session) go("chat", outcome.session);
  else if (outcome?.result.title) panel(id, outcome);
}

function panel(id, { result, diff: changes }) {
  const row = ({ cells, command, current }) =>
    h(
      command ? "button.pick" : ".pick",
      { onclick: command && (() => submit(id, command)), autofocus: current },
      cells.map((cell, index) => h(index ? "span.muted" : "strong", cell)),
      current && badge("current", "busy"),
    );
  const box = dialog(
    result.title,
    result.text && h("p.reason", result.text),
    result.rows.length > 0 && h(".picks.table", result.rows.map(row)),
    changes && diff(changes, rowsIn(id)),
    result.actions.length > 0 &&
      h(
        ".actions.end",
        result.actions.map((it) => button(it.label, () => submit(id, it.command))),
      ),
  );
  box.classList.add("panel");
}

async function send(id, text) {
  if (!text.trim() && !app.state.about.attached.length) return;
  setText(id, "");
  try {
    await submit(id, text);
  } catch (error) {
    setText(id, text + (area()?.value ?? ""));
    throw error;
  }
  const scroller = document.querySelector(".chat-scroll");
  if (scroller) scroller.scrollTop = scroller.scrollHeight;
}

async function attach(id, files) {
  for (const file of [...files]) {
    if (file.size > FILE_LIMIT)
      throw new Error(
        `${file.name} is too large to attach. Put it in the folder and name it in your message.`,
      );
    const url = await new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(reader.result);
      reader.onerror = () => reject(new Error(`${file.name} cannot be read. Is it a folder?`));
      reader.readAsDataURL(file);
    });
    await call("chat/attach", { id, name: file.name, data: url.split("base64,")[1] ?? "" });
  }
}

function keydown(event, { id, mode, busy }) {
  const offered = suggestions();
  const card = document.querySelector(".card.waiting");
  const steps = { ArrowDown: 1, ArrowUp: offered.length - 1 };
  if (event.isComposing || event.keyCode === 229) return;
  if (offered.length && event.key in steps) chosen = (chosen + steps[event.key]) % offered.length;
  else if (offered.length && event.key === "Tab" && !event.shiftKey)
    setText(id, `/${offered[chosen].name} `);
  else if (offered.length && event.key === "Escape") dismissed = true;
  else if (event.key === "Enter" && !event.shiftKey)
    send(id, offered.length ? `/${offered[chosen].name}` : area().value);
  else if (event.key === "Escape" && busy) call("chat/stop", { id });
  else if (event.key === "ArrowUp" && card && !area().value) card.focus();
  else if (event.key === "." && (event.ctrlKey || event.metaKey))
    call("chat/set_mode", { id, mode: modeNamed(mode).next });
  else return;
  event.preventDefault();
  app.redraw();
  document.querySelector(".suggestions [aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

function modeNamed(name) {
  return app.vocabulary.modes.find((it) => it.name === name);
}

function suggestionList(id) {
  const offered = suggestions();
  const option = (it, index) =>
    h(
      ".pick",
      {
        role: "option",
        id: `suggestion-${index}`,
        "aria-selected": index === chosen,
        onclick: () => send(id, `/${it.name}`).then(focusEditor),
      },
      h("strong", `/${it.name}`),
      h("span.muted.clip", it.summary),
    );
  return h(
    ".suggestions",
    { role: "listbox", "aria-label": "Commands", hidden: !offered.length },
    offered.map(option),
  );
}

function chips({ id, attached, unsent }) {
  const putBack = async () =>
    setText(id, [await call("chat/take_unsent", { id }), area().value].join("\n").trim());
  return h(
    ".chips",
    { hidden: !attached.length && !unsent.length },
    attached.map((name, index) =>
      h(
        "span.chip",
        icon("file"),
        h("span.clip", name),
        iconButton("cross", `Remove ${name}`, () => call("chat/detach", { id, index })),
      ),
    ),
    unsent.length > 0 &&
      h(
        "span.chip",
        h("span.clip", `The turn ended before this was sent: ${unsent.join(" ")}`),
        button("Edit it", putBack, "quiet"),
      ),
  );
}

export function editor(about) {
  const { id, mode, model, workers, busy } = about;
  const oninput = ({ target }) => {
    const before = suggestions().length || !document.querySelector(".suggestions").hidden;
    [chosen, dismissed] = [0, false];
    setText(id, target.value);
    if (before || suggestions().length) app.redraw();
  };
  const takeFiles = (event) => {
    const { files } = event.clipboardData ?? event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    attach(id, files);
  };
  const onchange = ({ target }) => attach(id, target.files).finally(() => (target.value = ""));
  const placeholder = app.state.card
    ? "Press ↑ to go to the card, or type to steer"
    : busy
      ? "Type to steer, or press Esc to stop"
      : "Ask for a change, or ask a question";
  const modes = app.vocabulary.modes.map(({ name }) => [
    name,
    `${name[0].toUpperCase()}${name.slice(1)} mode`,
  ]);
  return h(
    ".column.dock",
    { key: `editor ${id}` },
    h(
      ".editor",
      { ondrop: takeFiles },
      suggestionList(id),
      chips(about),
      h(
        ".growing",
        h("textarea", {
          rows: 1,
          placeholder,
          "aria-label": "Message",
          "aria-activedescendant": suggestions().length ? `suggestion-${chosen}` : null,
          oninput,
          onpaste: takeFiles,
          onkeydown: (event) => keydown(event, about),
        }),
        h("div", { "aria-hidden": true }, `${(area()?.value ?? "").slice(0, 4000)} `), // gives the editor its height
      ),
      h(
        ".tools",
        iconButton("clip", "Attach files", () =>
          document.querySelector(".editor [type=file]").click(),
        ),
        h("input", { type: "file", multiple: true, hidden: true, onchange }),
        select(modes, mode, {
          class: `mode-${mode}`,
          "aria-label": "Mode",
          title: `${modeNamed(mode).says} (${COMMAND}.)`,
          onchange: ({ target }) => call("chat/set_mode", { id, mode: target.value }),
        }),
        h(
          "button.ref.clip",
          { type: "button", title: "Choose the model", onclick: () => submit(id, "/model") },
          model,
        ),
        h(
          "button.ref.clip",
          { type: "button", title: "Choose the workers", onclick: () => submit(id, "/runmode") },
          workers.length ? `→ ${workers.join(", ")}` : "solo",
        ),
        h("span.grow"),
        busy &&
          iconButton("stop", "Stop the turn", () => call("chat/stop", { id }).then(focusEditor), {
            class: "round",
            key: "stop",
          }),
        iconButton("send", "Send", () => send(id, area().value), {
          class: "round primary",
          key: "send",
        }),
      ),
    ),
    h(
      ".status",
      h("span.clip.grow", modeNamed(mode).says),
      about.context && h("span", about.context),
      h("span", about.cost),
      about.saved &&
        h(
          "span.good",
          { title: "An estimate, against the planner doing it all" },
          `saved ~${about.saved}`,
        ),
    ),
  );
}
