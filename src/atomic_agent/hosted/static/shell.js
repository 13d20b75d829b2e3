// What every screen shares: the page's state, calls to the server, and the bar.

import { h } from "../../web/static/dom.js";
import { post } from "../../web/static/live.js";
import { button, icon } from "../../web/static/widgets.js";

export const root = document.getElementById("app");
export const ROOT = root.dataset.root;
export const LOCAL = root.dataset.who === "owner";

/** `id` is the open document's, and `state` is what view.py streams about it. */
export const app = { id: null, state: null, home: null, offline: false, redraw() {} };

export function call(name, body) {
  return post(`${ROOT}/api/${name}`, body);
}

/** A call about the open document. */
export function act(name, body) {
  return call(name, { document: app.id, ...body });
}

export function bar(login, ...children) {
  const signOut = async () => {
    await post("/auth/sign-out");
    location.replace("/");
  };
  return h(
    "header.bar",
    h("a.brand", { href: "#/", "aria-label": "All plans" }, icon("atom"), h("strong", "Planner")),
    children.length ? children : h(".grow"),
    login && !LOCAL && [avatar(login), button("Sign out", signOut, "quiet plain")],
  );
}

export function avatar(login) {
  return login === "@planner"
    ? h("span.avatar", { title: login }, icon("atom"))
    : h("span.avatar", { title: login }, login[0].toUpperCase());
}

/** A text area as tall as its text. The caller keeps the text, and draws again when it changes. */
export function growing(text, attributes) {
  return h(".growing", h("textarea", attributes, text), h("div", `${text}\n`));
}

/** Unsent text, which a reload, a crash or a lapsed sign-in must not take. */
export const kept = {
  key: (name) => `planner/${app.id}/${name}`,
  get: (name) => JSON.parse(sessionStorage.getItem(kept.key(name))),
  set: (name, value) => sessionStorage.setItem(kept.key(name), JSON.stringify(value)),
};
