// The message editor, with the mode switch, attached files, completions and history.

import { diff } from "../../web/static/diff.js";
import { h } from "../../web/static/dom.js";
import { badge, button, dialog, icon, iconButton, select } from "../../web/static/widgets.js";
import { act, app, call, COMMAND, go, rowsIn } from "./shell.js";

const FILE_LIMIT = 20e6; // what a request can carry; the server has tighter limits of its own
const DRAFT_LIMIT = 1e6; // characters that outlive a reload
let offer = { rows: [] }; // for the word at the cursor: `rows`, the `chosen` one, and their `asking`
let recalled = { back: 0, text: "" }; // the earlier message that the editor holds

const area = () => document.querySelector(".editor textarea");

export function focusEditor() {
  area()?.focus();
}

export function restoreDraft(id) {
  offer = { rows: [] };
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

/** Offer what the command or the `@file` at the cursor could become. */
function suggest(id) {
  const { value, selectionStart: end } = area();
  const before = value.slice(Math.max(0, end - 300), end);
  const word = (/^(\/[\w-]*)$/.exec(value) ?? /(?:^|\s)(@\S*)$/.exec(before))?.[1];
  if (!word) return dismiss();
  const mine = { word, end, rows: offer.rows, chosen: 0 };
  mine.asking = call("chat/complete", { id, word, anew: !offer.word }).then(
    (rows) => (Object.assign(mine, { rows, chosen: 0 }), app.redraw()),
    () => (mine.rows = []),
  );
  offer = mine;
}

function dismiss() {
  const shown = offer.rows.length;
  offer = { rows: [] };
  if (shown) app.redraw();
}

/** Put the chosen row in place of the word. */
async function complete(id) {
  const mine = offer;
  await mine.asking; // a fast typist is ahead of the server
  const row = mine.rows[mine.chosen];
  if (offer !== mine || !row) return;
  const { value } = area();
  const head = `${value.slice(0, Math.max(0, mine.end - mine.word.length))}${row.command} `;
  setText(id, mine.word[0] === "/" ? head : head + value.slice(mine.end));
  area().setSelectionRange(head.length, head.length);
  dismiss();
}

/** Enter completes a file's name, or a command that needs an argument. Anything else is sent. */
function enter(id) {
  const mine = offer;
  const { word, rows, chosen } = mine;
  const { value } = area();
  const row = rows[chosen];
  if (word?.[0] === "@" && row && row.command !== word) return complete(id);
  if (word?.[0] !== "/") return send(id, value);
  if (row?.command.startsWith(word) && / \w/.test(row.cells[0])) return complete(id);
  const meant = mine.asking.then(() => mine.rows[mine.chosen]?.command ?? value);
  return send(id, value, meant);
}

async function recall(id, step) {
  const was = area().value;
  const back = (was ? recalled.back : 0) + step;
  const text = back ? await call("chat/earlier", { id, back }) : "";
  if (text === null || area()?.value !== was) return;
  setText(id, text);
  recalled = { back, text: area().value };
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

async function send(id, text, meant = text) {
  if (!text.trim() && !app.state.about.attached.length) return;
  setText(id, "");
  dismiss();
  try {
    await submit(id, await meant);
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

function keydown(event, id) {
  const { key, shiftKey, target } = event;
  const { length } = offer.rows;
  const card = document.querySelector(".card.waiting");
  const step = !shiftKey && { ArrowDown: 1, ArrowUp: -1 }[key];
  const recalling = target.value === recalled.text && target.selectionStart === target.value.length;
  if (event.isComposing || event.keyCode === 229) return;
  if (target.selectionStart !== offer.end) dismiss(); // the cursor has left the word
  if (offer.rows.length && step) offer.chosen = (offer.chosen + step + length) % length;
  else if (offer.rows.length && key === "Escape") dismiss();
  else if (offer.rows.length && key === "Tab" && !shiftKey) complete(id);
  else if (key === "Enter" && !shiftKey) enter(id);
  else if (step < 0 && card && !target.value) card.focus();
  else if (step && (!target.value || recalling)) recall(id, -step);
  else return;
  event.preventDefault();
  app.redraw();
  document.querySelector(".suggestions [aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

// These two work wherever the focus is in a chat, unless something there has a use for the key.
addEventListener("keydown", (event) => {
  if (!area() || event.defaultPrevented || event.isComposing || document.querySelector("dialog"))
    return;
  const { id, mode, busy } = app.state.about;
  if (event.key === "Escape" && busy && !event.target.matches("input, select"))
    call("chat/stop", { id }).then(focusEditor);
  else if (event.key === "." && (event.ctrlKey || event.metaKey))
    call("chat/set_mode", { id, mode: modeNamed(mode).next });
  else return;
  event.preventDefault();
});

function modeNamed(name) {
  return app.modes.find((it) => it.name === name);
}

function suggestionList(id) {
  const option = ({ cells: [name, about] }, index) =>
    h(
      ".pick",
      {
        role: "option",
        id: `suggestion-${index}`,
        "aria-selected": index === offer.chosen,
        onclick: () => ((offer.chosen = index), enter(id), focusEditor()),
      },
      h("strong.clip", name),
      h("span.muted.clip", about),
    );
  return h(
    ".suggestions",
    { role: "listbox", "aria-label": "Suggestions", hidden: !offer.rows.length },
    offer.rows.map(option),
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
    setText(id, target.value);
    suggest(id);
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
  const modes = app.modes.map(({ name }) => [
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
          "aria-activedescendant": offer.rows.length ? `suggestion-${offer.chosen}` : null,
          oninput,
          onpaste: takeFiles,
          onkeydown: (event) => keydown(event, id),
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
