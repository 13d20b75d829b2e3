// The document, edited block by block. Typed text is a draft until the server has taken it.

import { h, markup, memo } from "../../web/static/dom.js";
import { button, icon, iconButton } from "../../web/static/widgets.js";
import { questionCard } from "./questions.js";
import { act, app, growing, kept } from "./shell.js";

// By block id: {text, base, after, stale, error, busy, saved}. A new block has an empty base.
let drafts = {};
let next = newId(); // of the block that the editor at the end will make

export function restoreDrafts() {
  drafts = kept.get("drafts") ?? {};
  for (const draft of Object.values(drafts)) draft.busy = false;
}

addEventListener("beforeunload", (event) => {
  const unsaved = (it) => it.text !== it.base && it.saved === undefined;
  if (Object.values(drafts).some(unsaved)) event.preventDefault();
});

function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return Array.from(bytes, (it) => it.toString(16).padStart(2, "0")).join("");
}

function changed() {
  app.redraw();
  kept.set("drafts", drafts);
}

function focus(id) {
  const area = document.getElementById(`edit-${id}`);
  area?.focus();
  area?.setSelectionRange(area.value.length, area.value.length);
}

function open(id, base, after) {
  drafts[id] ??= { text: base, base, after };
  changed();
  focus(id);
}

function discard(id) {
  delete drafts[id];
  if (id === next) next = newId();
  changed();
}

async function save(id) {
  const draft = drafts[id];
  if (!draft || draft.busy || draft.stale || draft.saved !== undefined) return;
  const { text, base, after } = draft;
  if (text.trim() === base.trim()) return discard(id);
  Object.assign(draft, { busy: true, error: null });
  if (id === next) next = newId();
  changed();
  try {
    const reply = await act("write", { block: id, text, base, after });
    Object.assign(draft, reply.ok ? { saved: reply.revision } : { stale: reply });
  } catch (error) {
    draft.error = error.message;
  }
  draft.busy = false;
  changed();
}

/** Save a refused draft over the text that came meanwhile, or as a new block after it. */
function resolve(id, over) {
  const { text, after, stale } = drafts[id];
  const target = over ? id : newId();
  delete drafts[id];
  drafts[target] = { text, base: over ? stale.source : "", after: over ? after : id };
  return save(target);
}

function conflict(id, { source, by }) {
  const what = source ? `changed by ${by}` : "deleted";
  return h(
    ".conflict",
    { role: "alert" },
    h("p.warn", icon("alert"), ` This block was ${what} while you wrote. Your edit is not saved.`),
    source && [h("span.muted.small", "It now reads"), h("pre.output", source)],
    h(
      ".actions",
      source && button("Keep both", () => resolve(id, false), "primary"),
      button("Use mine", () => resolve(id, true), source ? "" : "primary"),
      button("Discard mine", () => discard(id), "danger"),
    ),
  );
}

function editor(id, first = false) {
  const draft = drafts[id] ?? { text: "", base: "", after: null };
  const last = id === next;
  const onkeydown = (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape" && !draft.stale) discard(id);
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    save(id);
    if (last) focus(next);
  };
  const oninput = ({ target }) => {
    drafts[id] = Object.assign(draft, { text: target.value });
    changed();
  };
  // After this event, since a redraw can be its cause. Leaving the window is not leaving the block.
  const onblur = ({ target }) =>
    setTimeout(() => document.activeElement !== target && drafts[id] === draft && save(id));
  return h(
    ".draft",
    { key: `draft/${id}`, class: last && !draft.text ? "blank" : draft.stale && "stale" },
    growing(draft.text, {
      id: `edit-${id}`,
      "aria-label": last ? "New block" : "Block source",
      placeholder: first ? "Start the plan here, in Markdown…" : "Write more…",
      readonly: draft.busy || draft.saved !== undefined,
      onkeydown,
      oninput,
      onblur,
    }),
    h(".hint", "Click away or press Ctrl+Enter to save · Esc discards"),
    draft.stale && conflict(id, draft.stale),
    draft.error &&
      h(
        ".conflict",
        { role: "alert" },
        h("p.bad", icon("alert"), ` Not saved. ${draft.error}`),
        h(
          ".actions",
          button("Try again", () => save(id)),
          button("Discard mine", () => discard(id), "danger"),
        ),
      ),
  );
}

function shown(id, block, writable) {
  const edit = () => {
    const { order } = app.state;
    open(id, block.source, order[order.indexOf(id) - 1] ?? null);
  };
  const onclick = ({ target }) => {
    if (!target.closest("a, button") && getSelection().isCollapsed) edit();
  };
  return h(
    ".block",
    writable ? { onclick, class: "writable" } : {},
    block.html ? markup(".prose", block.html) : h("pre.muted", block.source),
    h(
      ".handles",
      h("span", block.by),
      writable && [
        iconButton("pencil", "Edit this block", edit),
        iconButton("plus", "Add a block below", () => open(newId(), "", id)),
      ],
    ),
  );
}

export function blocks(state) {
  const { order, questions, me } = state;
  for (const [id, draft] of Object.entries(drafts))
    if (draft.saved <= state.revision) delete drafts[id];
  const present = new Set(order);
  const place = (id) => (present.has(id) ? id : null);
  const beside = Map.groupBy(questions, (it) => it.blocks.findLast(place) ?? null);
  const loose = Map.groupBy(
    Object.keys(drafts).filter((id) => !present.has(id) && id !== next),
    (id) => place(drafts[id].after),
  );
  const following = (id) => [
    (loose.get(id) ?? []).map((it) => editor(it)),
    (beside.get(id) ?? []).map((it) => questionCard(it, me.writable)),
  ];
  const body = (id, block) =>
    drafts[id]
      ? editor(id)
      : memo(`${id}/${me.writable}`, block, () => shown(id, block, me.writable));
  return [
    order.map((id) => [body(id, state[`block/${id}`]), following(id)]),
    following(null),
    me.writable ? editor(next, !order.length) : !order.length && h("p.muted", "Nothing yet."),
  ];
}
