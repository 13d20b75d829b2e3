// The files of a diff, as diffs.py lays them out.

import { h, markup } from "./dom.js";
import { badge, button, counted, icon } from "./widgets.js";

const SIGNS = { added: "+", removed: "−" };
const AT_ONCE = 200; // files

/** `fetchRows({diff, file, start})` gets the rows that have not come with it. */
export function diff({ id, files }, fetchRows) {
  const each = (start) => (it, index) =>
    fileDiff(it, (from) => fetchRows({ diff: id, file: start + index, start: from }));
  const more = (start) => files.slice(start, start + AT_ONCE).map(each(start));
  return h(".diff", growing(more(0), files.length, "more file", more));
}

/** The nodes so far and, if they are not all, a button that puts `more(start)` in its place. */
function growing(nodes, length, noun, more, start = 0) {
  const shown = start + nodes.length;
  const onclick = async ({ currentTarget: node }) => {
    node.disabled = true;
    try {
      node.replaceWith(...growing(await more(shown), length, noun, more, shown));
    } finally {
      node.disabled = false;
    }
  };
  const rest = shown < length && button(`Show ${counted(length - shown, noun)}`, onclick, "quiet");
  return rest ? [...nodes, rest] : nodes;
}

export function diffstat(files) {
  const sum = (side) => files.reduce((total, file) => total + file[side], 0).toLocaleString("en");
  return h(
    "span.diffstat",
    h("span.good", `+${sum("added")}`),
    h("span.bad", `−${sum("removed")}`),
  );
}

function fileDiff(file, fetchRows) {
  const more = async (start) => (await fetchRows(start)).map(row);
  const ontoggle = ({ currentTarget: node }) =>
    node.open && node.querySelector(".diff-lines > button:first-child")?.click();
  return h(
    "details.diff-file",
    { open: file.rows.length > 0, ontoggle },
    h(
      "summary",
      icon("chevron"),
      h("span.path", file.path),
      file.change !== "changed" && badge(file.change),
      diffstat([file]),
    ),
    h(".diff-lines", growing(file.rows.map(row), file.length, "more line", more)),
  );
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
