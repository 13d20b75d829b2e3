// Cost and savings, with a chart by day.

import { h } from "../../web/static/dom.js";
import { counted, empty } from "../../web/static/widgets.js";
import { section } from "./page.js";
import { asked, guarded, header } from "./shell.js";

const [WIDTH, HEIGHT, LEFT, BELOW] = [720, 200, 58, 22];

const spent = (total) => total.cost_usd ?? 0;
const saved = (total) => Math.max(0, (total.solo_estimate_usd ?? 0) - spent(total));
const dollars = (amount) =>
  amount.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    minimumFractionDigits: amount > 0 && amount < 0.1 ? 4 : 2,
  });
const date = (day) =>
  new Date(`${day}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });
const compact = (count) => count.toLocaleString("en", { notation: "compact" });

export function usage() {
  return [header(h("h1", "Cost and savings")), guarded(content)];
}

function content() {
  const totals = asked("usage/totals");
  if (!totals) return null;
  const { all, days, models, projects } = totals;
  if (!all)
    return empty(
      "chart",
      "Nothing spent in the last 30 days",
      "What each day cost, and what the workers saved, will be shown here.",
    );
  const figure = (label, value, remark, tone) =>
    h(
      ".figure",
      h("span.muted.small", label),
      h("strong", { class: tone }, value),
      h("span.muted.small", remark),
    );
  const share =
    saved(all) &&
    `${Math.round((100 * saved(all)) / all.solo_estimate_usd)}% less than the planner alone`;
  return h(
    ".page",
    h(
      ".column",
      h(
        ".figures",
        figure("Today", dollars(spent(days.at(-1))), counted(days.at(-1).requests ?? 0, "request")),
        figure("Last 30 days", dollars(spent(all)), counted(all.requests, "request")),
        figure(
          "Saved, estimated",
          dollars(saved(all)),
          share || "Against the planner alone",
          saved(all) > 0 && "good",
        ),
      ),
      all.unpriced > 0 &&
        h(
          "p.note.warning",
          `These figures leave out ${counted(all.unpriced, "request")} to models whose price is unknown.`,
        ),
      section(
        "By day",
        "Savings are an estimate: what the workers' tokens would have cost at the planner's prices.",
        chart(days),
        h(".actions.small.muted", h("span.key.spent"), "Spent", h("span.key.saved"), "Saved"),
      ),
      section("By model", "", table("Model", models)),
      section("By folder", "", table("Folder", projects)),
    ),
  );
}

function chart(days) {
  const highest = Math.max(...days.map((it) => spent(it) + saved(it))) || 0.04;
  const magnitude = 10 ** Math.floor(Math.log10(highest / 4));
  const step = magnitude * [1, 2, 5, 10].find((it) => 4 * it * magnitude >= highest * 0.999);
  const lines = Math.ceil((highest * 0.999) / step);
  const y = (amount) => HEIGHT * (1 - amount / (lines * step));
  const slot = (WIDTH - LEFT) / days.length;
  const digits = Math.max(2, -Math.floor(Math.log10(step)));
  const rule = (_, index) => [
    h("line", { x1: LEFT, x2: WIDTH, y1: y(index * step), y2: y(index * step) }),
    h(
      "text",
      { x: LEFT - 8, y: y(index * step) + 4, "text-anchor": "end" },
      `$${(index * step).toFixed(digits)}`,
    ),
  ];
  const bar = (day, index) => {
    const x = LEFT + index * slot;
    const part = (kind, from, to) =>
      h(`rect.${kind}`, { x: x + 4, width: slot - 8, y: y(to), height: y(from) - y(to), rx: 1.5 });
    return h(
      "g",
      h("title", `${date(day.id)}: spent ${dollars(spent(day))}, saved ${dollars(saved(day))}`),
      h("rect.slot", { x, width: slot, y: 0, height: HEIGHT }),
      part("saved", spent(day), spent(day) + saved(day)),
      part("spent", 0, spent(day)),
      (days.length - 1 - index) % 5 === 0 &&
        h(
          "text",
          { x: x + slot / 2, y: HEIGHT + BELOW - 4, "text-anchor": "middle" },
          date(day.id),
        ),
    );
  };
  const viewBox = `0 -8 ${WIDTH + 8} ${HEIGHT + BELOW + 8}`;
  return h(
    "svg.chart",
    { viewBox, role: "group", "aria-label": "Cost and savings by day" },
    Array.from({ length: lines + 1 }, rule),
    days.map(bar),
  );
}

function table(subject, totals) {
  const row = (it) =>
    h(
      "tr",
      [
        it.id,
        it.requests.toLocaleString("en"),
        compact(it.input),
        compact(it.output),
        it.unpriced && !it.cost_usd ? "unknown" : dollars(it.cost_usd),
      ].map((cell) => h("td", cell)),
    );
  return h(
    "table.plain",
    h(
      "thead",
      h(
        "tr",
        [subject, "Requests", "Tokens in", "Tokens out", "Cost"].map((it) => h("th", it)),
      ),
    ),
    h("tbody", totals.map(row)),
  );
}
