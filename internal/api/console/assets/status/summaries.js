// What streaming aggregation maintains, and what that saves.
import { can, request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ago, bytes, count, duration, number, time } from "../lib/format.js";
import { link } from "../lib/router.js";
import { badge, button, card, dialog, emptyState, iconButton, pageHeader, table, tile } from "../lib/ui.js";
import { live, meter, sum } from "./live.js";

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} query
 * @property {string} shape
 * @property {string[] | null} states
 * @property {string[]} variables
 * @property {"building" | "ready" | "absent"} status
 * @property {string[] | null} coverage
 * @property {{width: string, cells: number, states: number, bytes: number}[] | null} tiers
 * @property {number} groups
 * @property {number} bytes
 * @property {number} rows
 * @property {number} hits
 * @property {number} seconds_saved
 * @property {string} last_used
 * @property {boolean} pinned
 * @property {string[]} pinned_by
 */

const mostShown = 200;
const tones = /** @type {const} */ ({ ready: "good", building: "info", absent: "warn" });

/** @param {import("../lib/router.js").Page} page */
export function show(page) {
  const filter = h("input", { type: "search", placeholder: "Filter by query", "aria-label": "Filter by query", value: page.params.get("filter") });
  page.root.append(pageHeader("Summaries", { about: "An aggregation that is asked twice is kept current from then on, and answered without a scan.", actions: filter }));
  /** @type {string[]} */
  let order = [];
  const redraw = live(page, 2000, async () => {
    /** @type {{summaries: Summary[], bytes: number, budget_bytes: number}} */
    const report = await request("v1/summaries", { signal: page.signal });
    const all = new Map(report.summaries.map((s) => [s.id, s]));
    if (!all.size) return card(null, emptyState("Nothing is maintained yet", ["Run an aggregation twice in ", h("a", { href: link(["explore"]) }, "Explore"), ", or open a dashboard."]));
    // A row keeps its place, so that its buttons do not move from under the pointer.
    order = [...new Set([...order, ...all.keys()])].filter((id) => all.has(id));
    const wanted = filter.value.toLowerCase();
    const shown = order.flatMap((id) => all.get(id) ?? []).filter((s) => s.query.toLowerCase().includes(wanted));
    return [
      h("div.tiles",
        tile("Time saved", duration(sum(report.summaries, (s) => s.seconds_saved) * 1000), "estimated from their first scans"),
        tile("Hits", number(sum(report.summaries, (s) => s.hits)), "answers from states"),
        tile("Summaries", number(all.size), `${number(report.summaries.filter((s) => s.pinned || s.pinned_by.length).length)} pinned`),
        tile("Memory", bytes(report.bytes), [meter(report.bytes / report.budget_bytes), ` of ${bytes(report.budget_bytes)}`])),
      card(null, shown.length ? list(shown.slice(0, mostShown), redraw) : emptyState("No query matches the filter")),
      shown.length > mostShown && h("p.muted", `${number(shown.length - mostShown)} more are left out. Use the filter to find them.`),
    ];
  });
  filter.addEventListener("input", () => {
    page.remember({ filter: filter.value }, { replace: true });
    redraw();
  });
}

/**
 * @param {Summary[]} summaries
 * @param {() => void} redraw
 */
const list = (summaries, redraw) => table([
  { title: "Query", cell: (s) => h("div.query", h("code", s.query),
    s.variables.length > 0 && h("div.muted.small", `For every value of ${s.variables.join(" and ")}`),
    s.pinned_by.length > 0 && h("div.muted.small", `Pinned by ${s.pinned_by.join(", ")}`)) },
  { title: "Status", cell: (s) => badge(s.status, tones[s.status]) },
  { title: "Coverage", cell: coverage },
  { title: "Size", numeric: true, cell: (s) => bytes(s.bytes) },
  { title: "Hits", numeric: true, cell: (s) => [number(s.hits), h("span.phone", s.hits === 1 ? " hit" : " hits")] },
  { title: "Time saved", numeric: true, cell: (s) => [duration(s.seconds_saved * 1000), h("span.phone", " saved")] },
  { title: "Last used", numeric: true, cell: (s) => (s.status === "absent" ? "–" : ago(s.last_used)) },
  { title: "", numeric: true, cell: (s) => h("div.actions", actions(s, redraw)) },
], summaries);

/** @param {Summary} summary */
function coverage({ coverage: ranges }) {
  if (!ranges?.length) return h("span.muted", "none yet");
  const [from] = ranges[0].split("..");
  const to = ranges[ranges.length - 1].split("..")[1];
  const [start, end] = [from, to].map((text) => (Number.isNaN(Date.parse(text)) ? "" : time(text).slice(0, -3)));
  const span = start && end ? `${start} to ${end}` : start ? `since ${start}` : end ? `until ${end}` : "all time";
  return h("span.nowrap", span, ranges.length > 1 && h("div.muted.small", `with ${count(ranges.length - 1, "gap")}`));
}

/**
 * @param {Summary} summary
 * @param {() => void} redraw
 */
function actions({ id, query, pinned }, redraw) {
  const path = `v1/summaries/${encodeURIComponent(id)}`;
  const which = { "data-summary": id };
  const pin = () => request(`${path}/pin`, { method: pinned ? "DELETE" : "PUT" }).then(redraw);
  const drop = () => dialog({
    title: "Drop this summary?", action: "Drop", danger: true,
    body: [h("pre", query), h("p.muted", "No data is lost. Its queries scan until they have built it again.")],
    submit: () => request(path, { method: "DELETE" }).then(redraw),
  });
  return [
    button("Details", () => details(id), { class: "small quiet", ...which }),
    can("admin") ? [
      button(pinned ? "Unpin" : "Pin", pin, { icon: "pin", class: pinned ? "small pinned" : "small quiet", ...which }),
      iconButton("trash", "Drop", drop, { class: "small", ...which }),
    ] : pinned && badge("pinned", "info"),
  ];
}

/** @param {string} id */
async function details(id) {
  /** @type {Summary | undefined} */
  const s = (await request("v1/summaries")).summaries.find((/** @type {Summary} */ each) => each.id === id);
  if (!s) throw new Error("This summary has just been dropped.");
  /** @type {[string, string][]} */
  const facts = [["Shared by", s.shape], ["States", (s.states ?? []).join(", ")], ["Coverage", (s.coverage ?? []).join("\n")]];
  await dialog({
    title: `Summary ${s.id}`, wide: true,
    body: [
      h("pre", s.query),
      h("dl.facts", facts.map(([name, value]) => [h("dt.muted", name), h("dd.mono", value)]),
        h("dt.muted", "Made of"), h("dd", `${count(s.rows, "row")} in ${count(s.groups, "group")}`)),
      table([
        { title: "Tier", cell: (t) => t.width }, { title: "Cells", numeric: true, cell: (t) => number(t.cells) },
        { title: "States", numeric: true, cell: (t) => number(t.states) }, { title: "Size", numeric: true, cell: (t) => bytes(t.bytes) },
      ], s.tiers ?? []),
    ],
  });
}
