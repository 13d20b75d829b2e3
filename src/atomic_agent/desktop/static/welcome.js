// The first run: a planner, a worker, and what to bring along from another agent.

import { h } from "../../web/static/dom.js";
import { field, icon, select } from "../../web/static/widgets.js";
import { importAll } from "./importing.js";
import { choice, labelled, list, section } from "./page.js";
import { app, asked, call, guarded, link } from "./shell.js";

const picked = {};

export function welcome() {
  const hello = h(
    ".hello",
    icon("atom"),
    h("h1", "Welcome to Atomic Agent"),
    h(
      "p.muted",
      "A cloud model plans, and a model on this machine writes, so you pay only for the plan.",
    ),
  );
  return h(".page.welcome", h(".column", hello, guarded(questions)));
}

function questions() {
  const survey = asked("welcome/survey");
  if (!survey) return h("p.activity", icon("spinner"), "Looking for keys and local servers…");
  const planner = survey.planners.find((it) => it.value === picked.model) ?? survey.planners[0];
  const workers = [
    ...survey.workers,
    { value: "", label: "No worker", detail: "The planner writes too, at its own price" },
  ];
  const worker = picked.worker ?? workers[0].value;
  const pick =
    (name) =>
    ({ target }) => {
      picked[name] = target.value;
      app.redraw();
    };
  const onsubmit = async (event) => {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const keys = planner.key ? { [planner.key]: fields.get("key") } : {};
    await call("welcome/save", {
      model: planner.value,
      workers: worker && !planner.local ? [worker] : [],
      keys,
    });
    await importAll(fields.getAll("source"));
  };
  const source = (it) => choice("source", it.value, it.label, it.detail, { type: "checkbox" });
  return h(
    "form.questions",
    { onsubmit, autocomplete: "off" },
    section(
      "Which model plans?",
      planner.local
        ? "A local model does everything itself, free of charge. Choose a cloud model to have it plan."
        : "It reads and plans, and can change nothing while it has a worker.",
      h(
        ".fields",
        labelled("Planner", menu(survey.planners, planner.value, pick("model"))),
        planner.key &&
          field("Its API key", "key", { key: planner.key, type: "password", required: true }),
      ),
    ),
    !planner.local &&
      section(
        "Which model writes?",
        "One that has to be downloaded is fetched when it is first needed.",
        labelled("Worker", menu(workers, worker, pick("worker"))),
      ),
    survey.sources.length > 0 &&
      section(
        "Bring anything along?",
        "Memory, skills, servers and conversations are copied. Keys are not.",
        list(survey.sources.map(source)),
      ),
    h(
      ".actions",
      h("button.button.primary", "Start"),
      h("a.button.quiet", { href: link("settings") }, "Use another provider or server"),
    ),
  );
}

function menu(options, current, onchange) {
  return select(
    options.map((it) => [it.value, `${it.label} · ${it.detail}`]),
    current,
    { onchange },
  );
}
