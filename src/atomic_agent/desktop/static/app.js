// The window: it follows the server's state and draws the screen that the address names.

import { keepingPlace } from "../../web/static/chat.js";
import { h, render } from "../../web/static/dom.js";
import { follow } from "../../web/static/live.js";
import { button, empty, icon, toast } from "../../web/static/widgets.js";
import { conversation, settle } from "./conversation.js";
import { manage } from "./manage.js";
import { settings } from "./settings.js";
import { app, call, go, header, link, refresh, ROOT, route, toggleSidebar } from "./shell.js";
import { begin, openFolder, sidebar } from "./sidebar.js";
import { usage } from "./usage.js";
import { welcome } from "./welcome.js";

const SCREENS = { chat: conversation, settings, manage, usage };
const root = document.getElementById("app");
let stop, following;

function home() {
  const open = button([icon("folder"), "Open a folder"], openFolder, "primary");
  return [
    header(),
    empty(
      "folder",
      "Choose where to work",
      "The agent reads and changes files in the folder that you open.",
      open,
    ),
  ];
}

function redraw() {
  if (!app.state) return;
  const [name, ...rest] = route();
  const offline =
    app.offline && h(".offline", { role: "status" }, "The connection is lost. Trying again…");
  const draw = () =>
    app.state.welcome && name !== "settings"
      ? render(root, h("main.screen", { key: "welcome" }, offline, welcome()))
      : render(
          root,
          !app.narrowed && sidebar(),
          h("main.screen", { key: name ?? "home" }, offline, (SCREENS[name] ?? home)(...rest)),
        );
  keepingPlace(draw);
  settle();
  for (const box of document.querySelectorAll("dialog")) box.redraw?.();
  const waiting = app.state.folders
    .flatMap((it) => it.conversations)
    .filter((it) => it.doing === "waiting").length;
  document.title = `${waiting ? `(${waiting}) ` : ""}Atomic Agent`;
}

function conversationId() {
  const [name, id] = route();
  return (name === "chat" && id) || null;
}

/** `first` is the oldest entry that is wanted, if not just the latest few. */
function reconnect(first = "") {
  stop?.();
  following = conversationId();
  const url = new URL("state", ROOT);
  if (following) url.search = new URLSearchParams({ conversation: following, first });
  const changed = (state) => {
    const arriving = !app.state;
    if (state.about && state.about !== app.state?.about) app.folder = state.about.folder;
    Object.assign(app, { state, offline: false });
    if (arriving && !route().length && state.start) location.replace(link("chat", state.start));
    redraw();
  };
  stop = follow(url, changed, () => {
    app.offline = true;
    redraw();
  });
}

function tellWhatIsWatched(event) {
  const seen = event?.type !== "pagehide" && document.hasFocus() && !document.hidden;
  const body = JSON.stringify({ id: seen && route().length === 2 ? conversationId() : null });
  fetch(new URL("chat/watch", ROOT), { method: "POST", body, keepalive: true }).catch(() => {});
}

const SHORTCUTS = {
  b: toggleSidebar,
  e: () => begin(),
  o: openFolder,
  ",": () => go("settings"),
  k: () => {
    if (app.narrowed) toggleSidebar();
    root.querySelector("[type=search]").focus();
  },
};

addEventListener("keydown", (event) => {
  const shortcut =
    (/Mac/.test(navigator.platform) ? event.metaKey : event.ctrlKey) &&
    !event.altKey &&
    SHORTCUTS[event.key];
  if (!shortcut || app.state?.welcome || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  shortcut();
});
addEventListener("hashchange", (event) => {
  if (conversationId() !== following) reconnect();
  for (const box of document.querySelectorAll("dialog")) box.close();
  tellWhatIsWatched(event);
  const screen = (url) => url.split("#")[1]?.split("/", 4).join();
  refresh({ forget: screen(event.oldURL) !== screen(event.newURL) });
});
for (const name of ["focus", "blur", "pagehide", "visibilitychange"])
  addEventListener(name, tellWhatIsWatched);
// A file that is dropped beside the editor would replace the page.
for (const name of ["dragover", "drop"])
  addEventListener(
    name,
    (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
  );
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, "bad");
});

Object.assign(app, { redraw, reconnect, modes: await call("chat/modes") });
reconnect();
tellWhatIsWatched();
