// The Planner's questions, and the decisions that they become.

import { h } from "../../web/static/dom.js";
import { button, icon } from "../../web/static/widgets.js";
import { act } from "./shell.js";

export function questionCard(card, writable) {
  const { id, header, question, options, multiple, status } = card;
  if (status !== "open") return decision(card);
  const answer = (answers) => act("answer", { question: id, answers });
  const onsubmit = (event) => {
    event.preventDefault();
    const answers = new FormData(event.currentTarget).getAll("answer").filter((it) => it.trim());
    return answers.length ? answer(answers) : Promise.reject(Error("Choose or type an answer."));
  };
  const option = ({ label, description }) =>
    h(
      "label.option",
      h("input", { type: multiple ? "checkbox" : "radio", name: "answer", value: label }),
      h("span", h("strong", label), description && h("span.muted", description)),
    );
  return h(
    "form.card.waiting.question",
    { key: id, "aria-label": header, autocomplete: "off", onsubmit },
    h(".card-head", icon("question"), h("strong", header), h("span.muted", "from @planner")),
    h("fieldset.card-body", { disabled: !writable }, h("p", question), options.map(option)),
    writable &&
      h(
        ".card-foot",
        h(
          ".actions",
          h("input", {
            name: "answer",
            maxlength: 2000,
            placeholder: options.length ? "Or in your own words" : "Your answer",
            "aria-label": "Your own answer",
          }),
          button("Skip", () => answer([])),
          h("button.button.primary", "Answer"),
        ),
      ),
  );
}

function decision({ id, header, question, status, answers, by }) {
  const answered = status === "answered";
  return h(
    ".decision",
    { key: id, class: status },
    icon(answered ? "check" : "minus"),
    h(
      ".grow",
      h("strong", answered ? `${header}: ${answers.join(", ")}` : header),
      h("p.muted.small", question),
    ),
    h("span.muted.small", answered ? `Decided by ${by}` : by ? `Skipped by ${by}` : "Withdrawn"),
  );
}
