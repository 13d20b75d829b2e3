// A conversation's entries and its approval card, as entries.py gives them.

import { diff, diffstat } from "./diff.js";
import { h, markup, memo } from "./dom.js";
import { graph } from "./graph.js";
import { badge, button, counted, icon, iconButton, toast, withCode } from "./widgets.js";

const EARLIER = 150; // entries that one click adds

export const ENDINGS = {
  ok: ["Done", "good"],
  partial: ["Partly done", "warn"],
  failed: ["Failed", "bad"],
  denied: ["Not approved", "warn"],
  over_budget: ["Over budget", "warn"],
  aborted: ["Stopped", ""],
};

/** The entries in a state that `follow` keeps, oldest first. */
export function entriesOf(state) {
  const keys = Object.keys(state).filter((key) => key.startsWith("entry/"));
  return keys.map((key) => state[key]).sort((a, b) => a.index - b.index);
}

/** `on` has what the user can do, if anything: earlier(first), openTask(board, task), openChanges(id). */
export function transcript(entries, on = {}) {
  const first = entries[0]?.index;
  const earlier = () => on.earlier(Math.max(0, first - EARLIER));
  return [
    first > 0 && button("Show earlier messages", earlier, "quiet", { key: "earlier" }),
    entries.map((it) => memo(it.index, it, () => VIEWS[it.kind](it, on))),
  ];
}

// When the editor grows or the window shrinks, what was just above the editor stays in view.
const heights = new ResizeObserver((changes) => {
  for (const { target, contentRect } of changes) {
    if (!target.isConnected) heights.unobserve(target);
    else if (target.height > contentRect.height)
      target.scrollTop += target.height - contentRect.height;
    target.height = contentRect.height;
  }
});

/** Render with `draw`. The chat stays at its end, or else where the user has scrolled it to. */
export function keepingPlace(draw) {
  const chat = () => document.querySelector(".chat-scroll");
  const oldest = () => chat()?.querySelector(".transcript > :not(button)");
  const [before, top] = [chat(), oldest()];
  const below = before && before.scrollHeight - before.scrollTop;
  const atEnd = before && below - before.clientHeight < 60;
  draw();
  const scroller = chat();
  if (!scroller) return;
  if (scroller !== before) heights.observe(scroller);
  if (scroller !== before || atEnd) scroller.scrollTop = scroller.scrollHeight;
  else if (oldest() !== top) scroller.scrollTop = scroller.scrollHeight - below;
}

export function checkList(checks) {
  return checks.length > 0 && h(".checks", checks.map(check));
}

function check({ command, before, after, output }) {
  const [tone, name, word] =
    after == null
      ? ["", "clock", "not run yet"]
      : after
        ? ["good", "check", "passes"]
        : ["bad", "cross", "fails"];
  const earlier = before == null ? "" : before ? "passed before" : "failed before";
  return h(
    ".check",
    h(
      ".check-line",
      h("span", { class: tone }, icon(name)),
      h("code", command),
      h("span.muted", earlier),
      h("span", { class: tone }, word),
    ),
    after === false && output && h("pre.output", output),
  );
}

export function fold(selector, summary, content, open = false) {
  return h(`details${selector}`, { open }, h("summary", icon("chevron"), summary), content);
}

function prose(html) {
  const node = markup(".prose", html);
  const copy = async ({ currentTarget }) => {
    await navigator.clipboard.writeText(currentTarget.parentNode.textContent);
    toast("Copied.");
  };
  for (const block of node.querySelectorAll("pre"))
    block.append(iconButton("copy", "Copy code", copy));
  return node;
}

function boardNode({ card, checks, status, activity, worker, attempt, speed }) {
  const passing =
    checks.length > 0 &&
    `${checks.filter((it) => it.after).length}/${counted(checks.length, "check")}`;
  const pace = speed && `${Math.round(speed).toLocaleString("en")} tok/s`;
  const facts = [worker, attempt > 1 && `attempt ${attempt}`, pace].filter(Boolean).join(" · ");
  return {
    ...card,
    status,
    facts: [facts || card.files.join(", "), [passing, activity].filter(Boolean).join(" · ")],
  };
}

/** `answer(choice, message)`. Its keys work only while it has the focus, so typing cannot approve. */
export function approval(
  { id, question, detail, text, diff: changes, checks, scope },
  answer,
  fetchRows,
) {
  const { files } = changes;
  const answering = (choice) => (event) => {
    if (event.detail > 1) return; // the rest of a double click, which was meant for the last card
    answer(choice, event.target.closest(".card").querySelector("input").value);
  };
  const choice = (label, name, key, kind = "") =>
    button([label, h("kbd", { "aria-hidden": true }, key)], answering(name), kind, {
      "aria-keyshortcuts": key,
    });
  const onkeydown = (event) => {
    if (
      event.target.matches("input") ||
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      event.repeat
    )
      return;
    if (!/^[a-z]$/i.test(event.key)) return;
    event.preventDefault();
    event.currentTarget.querySelector(`[aria-keyshortcuts=${event.key.toUpperCase()}]`)?.click();
  };
  const message = h("input", {
    placeholder: "Say what to do instead (optional)",
    "aria-label": "Message with a rejection",
    onkeydown: (event) => event.key === "Enter" && !event.isComposing && answering("reject")(event),
  });
  return h(
    "section.card.waiting",
    { key: id, tabindex: -1, "aria-label": "Approval needed", onkeydown },
    h(
      ".card-head",
      icon("shield"),
      h("strong", question),
      h("span.muted.clip", detail),
      files.length > 0 && diffstat(files),
    ),
    h(
      ".card-body",
      checkList(checks),
      text && h("pre.output.whole", text),
      files.length > 0 && diff(changes, fetchRows),
    ),
    h(
      ".card-foot",
      h(
        ".actions",
        choice("Allow once", "once", "Y", "primary"),
        scope && [
          choice("Allow for this conversation", "conversation", "C"),
          choice("Save as a rule", "rule", "R"),
        ],
      ),
      scope && h("p.muted.small", withCode(`The last two allow ${scope}.`)),
      h(
        ".actions",
        message,
        choice("Reject", "reject", "N"),
        choice("Abort run", "abort", "A", "danger"),
      ),
    ),
  );
}

function outcomeMark(outcome) {
  if (outcome === null) return icon("spinner");
  return outcome !== "ok" && badge(outcome, outcome === "error" ? "bad" : "warn");
}

const VIEWS = {
  user: ({ text, files, images, by, theirs }) =>
    h(
      ".said",
      { class: theirs && "theirs" },
      by && h(".author", by),
      images > 0 && h(".attached", icon("clip"), ` ${counted(images, "image")}`),
      files.map(([name, content]) =>
        fold(".attached", [icon("file"), name], h("pre.output", content)),
      ),
      h(".bubble", text),
    ),

  reply: ({ html, reasoning }) =>
    h(
      ".reply",
      { hidden: !html && !reasoning },
      reasoning && fold(".step", "Thinking", h(".reasoning", reasoning)),
      html && prose(html),
    ),

  call: ({ tool, verb, summary, outcome, output }) =>
    h(
      ".call",
      fold(
        ".step",
        [h("strong", verb), h("code.clip", summary), outcomeMark(outcome)],
        h("pre.output", output || (outcome === null ? "Running…" : "No output.")),
        tool === "!",
      ),
      outcome !== "ok" &&
        output &&
        h("pre.last", output.trimEnd().split("\n").slice(-3).join("\n")),
    ),

  board: ({ board, rows, combined }, on) =>
    h(
      "section.card.board",
      { "aria-label": "Fusion board" },
      h(
        ".card-head",
        icon("graph"),
        h("strong", "Fusion board"),
        h(
          "span.muted",
          `${rows.filter((it) => it.result).length} of ${counted(rows.length, "task")} finished`,
        ),
      ),
      graph(rows.map(boardNode), (task) => on.openTask?.(board, task)),
      combined.some((it) => it.after === false) &&
        h(".card-body", h("p.muted.small", "On all the changes together"), checkList(combined)),
    ),

  change: ({ id, files, kept }, on) =>
    h(
      ".changed",
      icon("diff"),
      h(
        "strong",
        kept
          ? `Kept ${counted(files.length, "file")}, not applied`
          : `Changed ${counted(files.length, "file")}`,
      ),
      h("code.clip", files.join(", ")),
      on.openChanges && button("Review", () => on.openChanges(id), "quiet"),
    ),

  note: ({ text, level }) =>
    h("p.note", { class: level }, level !== "info" && icon("alert"), h("span", text)),

  end: ({ status, reason, totals }) =>
    h(
      ".ended",
      h(".totals", badge(...ENDINGS[status]), h("span", totals)),
      reason && h("p.reason", reason),
    ),
};
