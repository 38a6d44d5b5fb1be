import { h } from "../lib/dom.js";
import { link } from "../lib/router.js";

/** @param {string} name */
export const isTraceField = (name) => /^trace[_.]?id$/i.test(name);

/**
 * @param {string} id
 * @param {number} near a time within the trace, or NaN
 */
export const traceLink = (id, near) => h("a.mono", { href: link(["explore", "trace", id], { at: Number.isNaN(near) ? null : String(near) }) }, id);
