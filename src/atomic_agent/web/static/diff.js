// The files of a diff, as diffs.py lays them out.

import { h, markup } from "./dom.js";
import { badge, button, counted, icon } from "./widgets.js";

const SIGNS = { added: "+", removed: "−" };
const AT_ONCE = 400; // rows of one file; the rest come on request

/** Files start folded once there is a great deal above them. */
export function diff(files) {
  let above = 0;
  const each = (file) => {
    const open = above < 2 * AT_ONCE;
    above += Math.min(file.rows.length, AT_ONCE);
    return fileDiff(file, open);
  };
  return h(".diff", files.map(each));
}

export function diffstat(files) {
  const sum = (side) => files.reduce((total, file) => total + file[side], 0);
  return h(
    "span.diffstat",
    h("span.good", `+${sum("added")}`),
    h("span.bad", `−${sum("removed")}`),
  );
}

function fileDiff(file, open) {
  const ontoggle = ({ currentTarget: node }) =>
    node.open && node.children.length < 2 && node.append(lines(file));
  return h(
    "details.diff-file",
    { open, ontoggle, key: file.path },
    h(
      "summary",
      icon("chevron"),
      h("span.path", file.path),
      file.change !== "changed" && badge(file.change),
      diffstat([file]),
    ),
    open && lines(file),
  );
}

function lines(file) {
  const rest = file.rows.slice(AT_ONCE);
  const showRest = ({ currentTarget: node }) => {
    for (const it of rest) node.before(row(it));
    node.remove();
  };
  const more =
    rest.length > 0 && button(`Show ${counted(rest.length, "more line")}`, showRest, "quiet");
  return h(".diff-lines", file.rows.slice(0, AT_ONCE).map(row), more);
}

function row([kind, html, old, now]) {
  return h(
    `.diff-row.${kind}`,
    h("span.number", old),
    h("span.number", now),
    h("span.sign", SIGNS[kind]),
    markup("code", html),
  );
}
