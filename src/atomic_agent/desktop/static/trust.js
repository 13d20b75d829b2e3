// Asking whether a folder's own rules, skills and settings may count.

import { fold } from "../../web/static/chat.js";
import { h, memo } from "../../web/static/dom.js";
import { badge, button, dialog, icon } from "../../web/static/widgets.js";
import { focusEditor } from "./editor.js";
import { act, asked } from "./shell.js";

const WHY =
  "These files tell the agent how to work, and settings can start programs. Trust them only if you trust their authors. A file that changes is asked about again.";

function texts(items) {
  return h(
    "div",
    items.map((it, index) =>
      fold(".step", [h("code.clip", it.id), badge(it.kind)], h("pre.output", it.text), index === 0),
    ),
  );
}

/** The one-time prompt, if the folder has something to ask about. */
export function trustPrompt({ folder, name }) {
  const items = asked("skills/to_ask", { folder });
  const answer = (call, more) => () => act(call, { folder, ...more }).then(focusEditor);
  const build = () =>
    h(
      "section.card.trust",
      { "aria-label": "Trust this folder" },
      h(".card-head", icon("shield"), h("strong", `Trust the files in ${name}?`)),
      h(".card-body", h("p.muted.small", WHY), texts(items)),
      h(
        ".card-foot",
        h(
          ".actions",
          button("Trust these files", answer("skills/trust", { items }), "primary"),
          button("Do not trust", answer("skills/decline")),
          h("span.muted.small", "You can change this in Settings, under Skills."),
        ),
      ),
    );
  return items?.length > 0 && memo("trust", items, build);
}

export function reviewTrust(folder, items) {
  const accept = () => act("skills/trust", { folder, items }).then(() => box.close());
  const box = dialog(
    "Trust these files?",
    h("p.muted.small", WHY),
    texts(items),
    h(
      ".actions.end",
      button("Cancel", () => box.close()),
      button("Trust these files", accept, "primary"),
    ),
  );
}
