// Folders and their conversations.

import { h, memo } from "../../web/static/dom.js";
import { button, confirm, dialog, icon, iconButton } from "../../web/static/widgets.js";
import { app, call, COMMAND, go, link, route } from "./shell.js";

const AT_FIRST = 6; // conversations of each folder
const MORE = 100; // that one click adds
const PAUSE = 200; // milliseconds without typing, before a search
const DOING = {
  running: "Running",
  waiting: "Waiting for your approval",
  unread: "Finished, not read yet",
};
let unfolded = {}; // by folder, how many are shown
let sought = "";
let found = null; // the folders and conversations that have those words

async function search({ target }) {
  const words = (sought = target.value.trim());
  await new Promise((resolve) => setTimeout(resolve, PAUSE));
  const answer = words && words === sought ? await call("folders/search", { words }) : null;
  if (words !== sought) return;
  found = answer;
  app.redraw();
}

export async function begin(folder = app.state.about?.folder ?? app.state.folders[0]?.path) {
  if (!folder) return openFolder();
  go("chat", await call("folders/begin", { folder }));
  document.querySelector(".editor textarea")?.focus();
}

export async function openFolder() {
  if (app.state.native) {
    const folder = await call("folders/pick");
    return folder && begin(folder);
  }
  const box = dialog("Open a folder");
  const show = async (folder) => {
    const { path, parent, inside } = await call("folders/browse", { folder });
    const onsubmit = async (event) => {
      event.preventDefault();
      await begin(box.querySelector("input").value);
      box.close();
    };
    const row = ([name, to]) =>
      h(
        "button.pick",
        { type: "button", onclick: () => show(to) },
        icon("folder"),
        h("span.clip", name),
      );
    box.show(
      h(
        "form.actions",
        { onsubmit },
        h("input", { "aria-label": "Folder", spellcheck: "false" }),
        h("button.button.primary", "Open"),
      ),
      h(".picks", { key: path }, parent !== path && row(["..", parent]), inside.map(row)),
    );
    box.querySelector("input").value = path;
    box.querySelector("input").focus();
  };
  return show("~");
}

async function remove({ id, title }) {
  if (
    !(await confirm(
      "Delete this conversation?",
      `“${title}” will be gone for good. Files that it changed stay as they are.`,
      "Delete",
    ))
  )
    return;
  await call("folders/delete", { id });
  found &&= await call("folders/search", { words: sought });
  app.redraw();
  if (route()[1] === id) await begin();
}

function conversationRow(it, current) {
  return h(
    "li.row",
    { key: it.id, class: it.id === current && "current" },
    h(
      "a.clip",
      {
        href: link("chat", it.id),
        title: it.title,
        "aria-label": it.title,
        "aria-current": it.id === current ? "page" : null,
      },
      it.title,
      it.excerpt && h("span.excerpt.clip", it.excerpt),
    ),
    it.doing
      ? h(
          "span.doing",
          {
            class: `is-${it.doing}`,
            role: "img",
            title: DOING[it.doing],
            "aria-label": DOING[it.doing],
          },
          it.doing === "running" && icon("spinner"),
        )
      : iconButton("trash", `Delete ${it.title}`, () => remove(it), {
          tabindex: it.id === current ? 0 : -1,
        }),
  );
}

function folderSection({ path, name, conversations }, current) {
  const most = unfolded[path] ?? AT_FIRST;
  const shown = conversations.filter(
    (it, index) => index < most || found || it.doing || it.id === current,
  );
  const unfold = () => {
    unfolded = { ...unfolded, [path]: most + MORE };
    app.redraw();
  };
  return h(
    "section.folder",
    { key: path },
    h(
      ".row.folder-name",
      { title: path },
      icon("folder"),
      h("h2.clip.grow", name),
      iconButton("plus", `New conversation in ${name}`, () => begin(path)),
    ),
    h(
      "ul",
      shown.map((it) => conversationRow(it, current)),
    ),
    shown.length < conversations.length &&
      button(`Show ${Math.min(MORE, conversations.length - shown.length)} more`, unfold, "quiet"),
  );
}

let drawn = { inputs: [] };

export function sidebar() {
  const inputs = [app.state.folders, app.state.native, location.hash, found, unfolded];
  if (inputs.some((it, index) => it !== drawn.inputs[index])) drawn = { inputs };
  return memo("sidebar", drawn, build);
}

function build() {
  const [screen, current] = route();
  const place = (name, picture, label) =>
    h(
      "a.row",
      {
        href: link(name),
        class: name === screen && "current",
        "aria-current": name === screen ? "page" : null,
      },
      icon(picture),
      label,
    );
  const sections = (found ?? app.state.folders).map((it) => folderSection(it, current));
  const quit = async () => {
    if (!(await confirm("Quit Atomic Agent?", "Turns that are running will be stopped.", "Quit")))
      return;
    await call("folders/quit");
    document.body.replaceChildren(
      h(
        ".empty",
        icon("atom"),
        h("h3", "Atomic Agent has quit"),
        h("p", "You can close this tab."),
      ),
    );
  };
  return h(
    "nav.sidebar",
    { "aria-label": "Conversations" },
    h(
      ".brand",
      icon("atom"),
      h("strong.grow", "Atomic Agent"),
      iconButton("folder", `Open a folder (${COMMAND}O)`, openFolder),
    ),
    button([icon("plus"), "New conversation"], () => begin(), "", { title: `${COMMAND}E` }),
    h("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": "Search conversations",
      title: `${COMMAND}K`,
      value: sought,
      oninput: search,
    }),
    h(
      ".folders",
      sections.length ? sections : found && h("p.muted.small", "No conversation has those words."),
    ),
    h(
      ".places",
      place("usage", "chart", "Cost and savings"),
      place("manage", "layers", "Manage"),
      place("settings", "sliders", "Settings"),
      !app.state.native &&
        h("button.row", { type: "button", onclick: quit }, icon("cross"), "Quit"),
    ),
  );
}
