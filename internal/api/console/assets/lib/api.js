// The client of Weir's HTTP API. The token goes in a header, never in a cookie or a URL.
import { h } from "./dom.js";
import { parseJSON, toJSON } from "./json.js";
import { forGood, forThisTab } from "./stored.js";
import { dialog, field } from "./ui.js";

/** @typedef {"read" | "write" | "admin" | "inspect"} Scope */
/**
 * @typedef {object} Options
 * @property {string} [method] by default GET, or POST if there is a body
 * @property {Record<string, string | number | boolean | undefined>} [query]
 * @property {unknown} [body] a string is sent as it is, and anything else as JSON
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {boolean} [exactDecimals] see parseJSON
 */

/** The server's refusal. Its status is 0 if the server did not answer. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{error_code?: string, message: string, line?: number, column?: number, position?: number, excerpt?: string, detail?: string, hint?: string, sqlstate?: string}} reply
   */
  constructor(status, reply) {
    super(reply.message);
    this.status = status;
    this.code = reply.error_code ?? "";
    this.reply = reply;
  }
}

/** Who is signed in, and whether to a cluster. It is known before any page is shown. */
export const identity = { name: "", scopes: /** @type {Scope[]} */ ([]), limited: false, open: true, cluster: false };

/** @param {...Scope} scopes */
export const can = (...scopes) => scopes.every((scope) => identity.scopes.includes(scope));

let token = forThisTab.get("token") ?? forGood.get("token");
/** @type {Promise<void> | undefined} */
let signingIn;

export async function identify() {
  Object.assign(identity, await request("v1/whoami"));
}

export function signOut() {
  forThisTab.set("token", null);
  forGood.set("token", null);
  location.reload();
}

/**
 * Returns a route's JSON, in which integers beyond 2^53 are bigints, or throws an ApiError.
 * @param {string} path without a leading slash, as in "v1/summaries"
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function request(path, options = {}) {
  return parseJSON(await (await send(path, options)).text(), options.exactDecimals);
}

/**
 * Runs one read-only SQL query, and returns its rows as objects.
 * @param {string} query
 * @param {AbortSignal} [signal]
 * @returns {Promise<Record<string, any>[]>}
 */
export async function sqlRows(query, signal) {
  /** @type {{columns: {name: string}[], rows: unknown[][]}} */
  const { columns, rows } = (await request("v1/sql", { query: { q: query }, signal })).results[0];
  return rows.map((row) => Object.fromEntries(columns.map(({ name }, i) => [name, row[i]])));
}

/**
 * Returns a successful response. On a 401 it asks for a token and tries again.
 * @param {string} path
 * @param {Options} [options]
 */
async function send(path, options = {}) {
  for (;;) {
    const used = token;
    const response = await fetchWith(used, path, options);
    if (response.ok) return response;
    if (response.status !== 401) throw await refusal(response);
    if (used === token) await (signingIn ??= signIn().finally(() => (signingIn = undefined)));
  }
}

/**
 * @param {string | null} secret
 * @param {string} path
 * @param {Options} options
 */
async function fetchWith(secret, path, { method, query = {}, body, headers, signal }) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]))).toString();
  const isJSON = body !== undefined && typeof body !== "string";
  try {
    return await fetch(search ? `${path}?${search}` : path, {
      method: method ?? (body === undefined ? "GET" : "POST"),
      // A header is bytes, so a token's other characters go as UTF-8.
      headers: { ...(secret && { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(secret))}` }), ...(isJSON && { "Content-Type": "application/json" }), ...headers },
      body: isJSON ? toJSON(body) : body,
      cache: "no-store",
      signal,
    });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError(0, { message: "The server does not answer." });
  }
}

/** @param {Response} response */
async function refusal(response) {
  const reply = await response.json().catch(() => null);
  return new ApiError(response.status, reply?.message ? reply : { message: `The server answered ${response.status} ${response.statusText}.` });
}

async function signIn() {
  const secret = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password", name: "token" });
  const remember = h("input", { type: "checkbox" });
  await dialog({
    title: "Sign in to Weir",
    body: [field("Token", secret, "The server's --token, or one from its config file."), h("label.check", remember, "Remember it in this browser")],
    action: "Sign in",
    required: true,
    async submit() {
      const typed = secret.value.trim();
      const response = await fetchWith(typed, "v1/whoami", {});
      if (response.status === 401) throw new Error("The server does not know this token.");
      if (!response.ok) throw await refusal(response);
      Object.assign(identity, await response.json());
      token = typed;
      forThisTab.set("token", token);
      forGood.set("token", remember.checked ? token : null);
    },
  });
}
