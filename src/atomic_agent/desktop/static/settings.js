// Settings.

import { h } from "../../web/static/dom.js";
import { badge, button, field, form, select, toast, withCode } from "../../web/static/widgets.js";
import { importing } from "./importing.js";
import { localModels, models } from "./models.js";
import {
  choice,
  currentFolder,
  folderPicker,
  item,
  labelled,
  list,
  removeButton,
  section,
  submitButton,
  tabbed,
} from "./page.js";
import { act, asked, guarded, problem } from "./shell.js";
import { reviewTrust } from "./trust.js";

const LEVELS = [
  ["Ask about every change", "Only reading and confined checks run unasked."],
  ["Workspace", "Files inside the folder are changed unasked."],
  ["Home", "So are files in your home folder, and web requests go unasked."],
  ["Operator", "Commands also run unasked, unless they are dangerous."],
  ["Full trust", "Nothing is asked about, MCP tools included. Deny rules still hold."],
];
const MATCHERS = [
  ["commandPrefix", "Commands that start with"],
  ["path", "Files under"],
  ["tool", "The tool"],
  ["category", "The category"],
];
const TONES = { allow: "good", ask: "warn", deny: "bad" };

export function settings(page) {
  const pages = {
    models: ["Models", models],
    local: ["Local", localModels],
    approvals: ["Approvals", approvals],
    skills: ["Skills", skills],
    mcp: ["MCP", servers],
    import: ["Import", importing],
  };
  return tabbed("settings", "Settings", pages, page);
}

function approvals() {
  const folder = currentFolder();
  const known = asked("approvals/listing", { folder });
  if (!known) return null;
  const level = ([title, detail], index) =>
    choice("level", index + 1, `${index + 1}. ${title}`, detail, {
      checked: known.level === index + 1,
      onchange: () =>
        act("approvals/set_level", { level: index + 1 }).then(() =>
          toast(`Approval level ${index + 1} is saved.`),
        ),
    });
  const rule = ({ id, origin, text, rule: { decision } }) =>
    h(
      ".item",
      badge(decision, TONES[decision]),
      h("span.grow.small", withCode(text.slice(decision.length))),
      origin === "user"
        ? removeButton("this rule", text, "approvals/remove", { id, folder })
        : badge("from the project"),
    );
  const add = ({ decision, matcher, value }) =>
    act("approvals/add", {
      folder,
      rule: { decision, [matcher]: matcher === "commandPrefix" ? [value] : value.trim() },
    });
  return [
    section(
      "Approval level",
      "What runs unasked in the default mode. It holds at once, in every conversation.",
      list(LEVELS.map(level)),
    ),
    section(
      "Rules",
      "Deny beats ask, which beats allow. Deny rules hold in every mode.",
      known.problems.map((it) => problem(it)),
      list(known.rules.map(rule), "No rules yet. An approval card can save one, or add one here."),
      form(
        ".fields",
        add,
        labelled("Decision", select(["deny", "ask", "allow"], undefined, { name: "decision" })),
        labelled("Matching", select(MATCHERS, undefined, { name: "matcher" })),
        field("Value", "value", { required: true, placeholder: "git push" }),
        submitButton("Add rule"),
      ),
    ),
  ];
}

function trust(folder) {
  const items = asked("skills/project", { folder });
  if (!items) return null;
  const pending = items.filter((it) => !it.trusted && !it.problem);
  const row = (it) =>
    item(
      [it.id, badge(it.kind)],
      it.problem,
      it.trusted ? badge("trusted", "good") : badge("not trusted"),
    );
  return [
    list(items.map(row), "This folder has no rules, skills or settings of its own."),
    h(
      ".actions",
      pending.length > 0 && button("Turn trust on…", () => reviewTrust(folder, pending), "primary"),
      items.some((it) => it.trusted) &&
        button("Turn trust off", () => act("skills/withdraw", { folder })),
    ),
  ];
}

function skills() {
  const folder = currentFolder();
  const installed = asked("skills/listing");
  const row = (it) =>
    item(
      it.id,
      it.problem ?? it.description,
      removeButton(it.id, "Its folder is deleted.", "skills/uninstall", { name: it.id }),
    );
  return [
    folder &&
      section(
        "Folder trust",
        "A folder's own rules, skills and settings count only while you trust them.",
        folderPicker(),
        guarded(() => trust(folder)),
      ),
    installed &&
      section(
        "Your skills",
        "These are offered in every folder.",
        list(installed.map(row), "No skills are installed."),
        form(
          ".fields",
          (fields) => act("skills/install", fields),
          field("Folder or git URL", "source", { required: true }),
          submitButton("Install"),
        ),
      ),
  ];
}

function servers() {
  const entries = asked("servers/listing", { folder: currentFolder() });
  const row = (it) =>
    item(
      [
        it.id,
        badge(it.transport),
        !it.enabled && badge("off"),
        !it.trusted && badge("not trusted", "warn"),
      ],
      it.target,
      it.project
        ? badge("from the project")
        : removeButton(it.id, "Its entry and its login are deleted.", "servers/remove", {
            name: it.id,
          }),
    );
  return (
    entries && [
      section(
        "MCP servers",
        "Their tools count as changes, so each call is asked about unless a rule allows it.",
        list(entries.map(row), "No servers yet."),
      ),
      section(
        "Add a server",
        "Variables go before a command, as NAME=VALUE. Conversations that start from now on have it.",
        form(
          ".fields",
          (fields) => act("servers/add", fields),
          h(
            ".wide",
            field("Command or URL", "target", {
              required: true,
              placeholder: "notes-server --stdio",
            }),
          ),
          field("Name", "name", { required: true, placeholder: "notes" }),
          field("Token, for a URL (optional)", "token", { type: "password" }),
          submitButton("Add server"),
        ),
      ),
    ]
  );
}
