// Says how an answer was made.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { badge } from "../lib/ui.js";

/** @typedef {import("../query/run.js").Facts} Facts */

/** @param {Facts} facts */
function sourceBadge({ source, sample }) {
  if (source === "accelerated") return badge([icon("bolt"), "accelerated"], "good", "Merged from a summary that Weir keeps current. A scan would give the same answer.");
  if (source === "sampled") return badge(`sampled ${format.percent(sample)}`, "warn", "Estimated from some of the rows. Ask again, and a summary makes it exact.");
  return badge("raw", "plain", "Read from the rows. An aggregate that is asked again gets a summary, and is then accelerated.");
}

/** @param {Facts} facts */
const cost = ({ rows, ms }) => `${format.count(rows, "row")} scanned in ${format.duration(ms)}`;

/** @param {Facts} facts */
export const factsLine = (facts) => h("span.facts", sourceBadge(facts), h("span.muted.small.clip", { title: cost(facts) }, cost(facts)));

/** @param {Facts} facts */
export const warnings = (facts) => facts.warnings.map((warning) => h("div.notice.warn", icon("alert"), h("div", warning)));

/**
 * Adds up the queries behind one view, which is accelerated only if they all were.
 * @param {Facts} a
 * @param {Facts} b
 * @returns {Facts}
 */
export const combined = (a, b) => ({
  source: a.source === b.source ? a.source : a.source === "sampled" || b.source === "sampled" ? "sampled" : "raw",
  rows: a.rows + b.rows, ms: a.ms + b.ms, sample: Math.min(a.sample, b.sample), warnings: [...new Set([...a.warnings, ...b.warnings])],
});
