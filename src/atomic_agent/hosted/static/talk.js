// The chat beside the document.

import { entriesOf, transcript } from "../../web/static/chat.js";
import { h, markup } from "../../web/static/dom.js";
import { button, dialog, empty, icon, iconButton } from "../../web/static/widgets.js";
import { act, app, growing, kept } from "./shell.js";

const MENTION = /(?<![\w@/])@planner(?![\w/-])/i;
const IDEAS = {
  "Draft the plan": "@planner Read the repository and draft this plan.",
  "Find open decisions": "@planner What is still undecided here? Ask us.",
  "Break it into tasks": "@planner Break this plan into tasks.",
};
let sending = false;

const typed = () => kept.get("message") ?? "";

/** Put this text in the editor, for the user to send. */
export function compose(text) {
  kept.set("message", text);
  app.redraw();
  const area = document.getElementById("message");
  area.value = text;
  area.focus();
}

export function suggestion(label, kind = "") {
  return button(label, () => compose(IDEAS[label]), kind);
}

async function send() {
  const text = typed();
  if (sending || !text.trim()) return;
  sending = true;
  try {
    await act("say", { text });
    if (typed().startsWith(text)) compose(typed().slice(text.length));
    const scroller = document.querySelector(".chat-scroll");
    scroller.scrollTop = scroller.scrollHeight;
  } finally {
    sending = false;
  }
}

async function attach() {
  const others = await act("siblings");
  const pick = ({ id, title, when }) => {
    const onclick = () => (box.close(), compose(`${typed()} ${title} (#/d/${id}) `.trimStart()));
    return h(
      "button.pick",
      { onclick },
      icon("file"),
      h("strong.grow", title),
      h("span.muted", when),
    );
  };
  const box = dialog(
    "Link a plan for @planner to read",
    others.length ? h("div", others.map(pick)) : h("p.muted", "This repository has no other plan."),
  );
  box.classList.add("narrow");
}

function editor() {
  const text = typed();
  const asking = MENTION.test(text);
  const toggle = () => compose(asking ? text.replace(MENTION, "").trimStart() : `@planner ${text}`);
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  return h(
    ".editor",
    growing(text, {
      id: "message",
      "aria-label": "Message",
      placeholder: "Message the team, or ask @planner",
      oninput: ({ target }) => (kept.set("message", target.value), app.redraw()),
      onkeydown,
    }),
    h(
      ".tools",
      iconButton("clip", "Link another plan", attach),
      h("button.mention", { type: "button", "aria-pressed": asking, onclick: toggle }, "@planner"),
      h(".grow"),
      iconButton("send", "Send", send, { class: "round primary", disabled: !text.trim() }),
    ),
  );
}

function activity({ id, by, state }, index, writable) {
  const [name, text] =
    state === "waiting"
      ? ["question", h("a", { href: `#/d/${app.id}/plan` }, "Waiting for your answers")]
      : index
        ? ["clock", `Next: a request from ${by}`]
        : ["spinner", "The Planner is working"];
  return h(
    ".activity",
    { key: id },
    icon(name),
    h("span.grow", text),
    writable && button(index ? "Cancel" : "Stop", () => act("stop", { job: id }), "quiet"),
  );
}

export function talk(state) {
  const { me, turns, draft } = state;
  const entries = entriesOf(state);
  const opening = () =>
    empty(
      "atom",
      "Talk it over here",
      "Mention @planner and it joins in. It can read the repository and edit this plan.",
      me.writable &&
        h(
          ".ideas",
          Object.keys(IDEAS).map((it) => suggestion(it)),
        ),
    );
  return h(
    "aside.talk",
    { key: "talk", "aria-label": "Chat" },
    h(
      ".chat-scroll",
      entries.length
        ? h(
            ".transcript",
            { role: "log" },
            transcript(entries, { earlier: app.reconnect }),
            draft && markup(".prose", draft),
            turns.map((it, index) => activity(it, index, me.writable)),
          )
        : opening(),
    ),
    me.writable
      ? editor()
      : h("p.note.locked", icon("shield"), "You can read along. Writing needs the right to push."),
    h(
      ".status",
      h("span.grow.clip", state.model),
      h("span", { title: "Spent, of this plan's cap" }, state.spending),
    ),
  );
}
