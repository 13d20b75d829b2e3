// Signing in, and the list of repositories with their plans.

import { h } from "../../web/static/dom.js";
import {
  badge,
  button,
  counted,
  dialog,
  empty,
  field,
  form,
  icon,
  iconButton,
} from "../../web/static/widgets.js";
import { app, bar, call, LOCAL } from "./shell.js";

const AT_FIRST = 20; // plans of each repository
const unfolded = new Set();

export function welcome(problem) {
  const onclick = () => sessionStorage.setItem("planner/return", location.hash);
  const step = (name, title, text) => h("li", icon(name), h("strong", title), h("span", text));
  return h(
    ".welcome",
    icon("atom"),
    h("h1", "Plan it together. Then run it."),
    h("p.muted", "Write a plan with your team and an agent that knows your repository."),
    problem && h("p.note.warning", { role: "alert" }, icon("alert"), h("span", problem)),
    h("a.button.primary", { href: "/auth/github", onclick }, "Sign in with GitHub"),
    h(
      "ul",
      step("pencil", "Write", "One document, live for everyone who can see the repository."),
      step("shield", "Ask @planner", "It reads the code and edits the plan, and nothing else."),
      step("play", "Run", "Approved tasks run on your machine, and verdicts show here."),
    ),
  );
}

export async function loadHome() {
  app.home = await call("home").catch((error) => ({ error: error.message }));
  app.redraw();
}

export function home() {
  if (!app.home) return bar();
  const { error, login, repositories } = app.home;
  if (error) {
    const again = button("Try again", () => location.reload());
    return [bar(), empty("alert", "Your plans cannot be shown", error, again)];
  }
  return [
    bar(login),
    h(
      ".page",
      { key: "home" },
      h(
        ".column",
        h(".home-head", h("h1", "Plans"), !LOCAL && adding()),
        repositories.map(shelf),
        !repositories.length &&
          empty(
            "folder",
            "Add a repository to begin",
            "Everyone who can read it on GitHub can read its plans. Those who can push can write.",
          ),
      ),
    ),
  ];
}

function adding() {
  return form(
    ".actions",
    (fields) => call("add_repository", fields).then(loadHome),
    h("input", {
      name: "name",
      required: true,
      placeholder: "owner/repository",
      "aria-label": "Repository",
      spellcheck: "false",
    }),
    h("button.button", icon("plus"), "Add repository"),
  );
}

function shelf({ id, name, writable, documents }) {
  const remove = () => call("remove_repository", { repository: id }).then(loadHome);
  const shown = unfolded.has(id) ? documents : documents.slice(0, AT_FIRST);
  const unfold = () => (unfolded.add(id), app.redraw());
  const row = (it) =>
    h(
      "a.item",
      { href: `#/d/${it.id}` },
      icon("file"),
      h("strong.grow.clip", it.title),
      h("span.muted.small", it.when),
    );
  return h(
    "section.section",
    { key: id, "aria-label": name },
    h(
      ".actions",
      icon("folder"),
      h("h2.clip", name),
      !writable && badge("read only"),
      h(".grow"),
      writable && button([icon("plus"), "New plan"], () => create(id), "primary"),
      !LOCAL && iconButton("cross", `Remove ${name} from your list`, remove),
    ),
    h(".list", shown.length ? shown.map(row) : h(".item.none", "No plans yet.")),
    shown.length < documents.length &&
      button(`Show all ${counted(documents.length, "plan")}`, unfold, "quiet"),
  );
}

function create(repository) {
  const submit = async ({ title }) => {
    location.hash = `#/d/${await call("create", { repository, title })}`;
  };
  const title = { autofocus: true, maxlength: 120, placeholder: "What are you planning?" };
  dialog(
    "New plan",
    form(
      ".section",
      submit,
      field("Title", "title", title),
      h(".actions.end", h("button.button.primary", "Create")),
    ),
  ).classList.add("narrow");
}
