// Talk to the server, wherever a tunnel or a proxy has put it.

export const ROOT = new URL("..", import.meta.url);

/** What the server put into the page. */
export const setup = JSON.parse(document.getElementById("setup")?.textContent ?? "{}");

const PATIENCE_MS = 20_000;

export class ApiError extends Error {
  /** @param {string} message @param {number} status 0 if the server did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {Record<string, unknown>} query */
export function address(path, query = {}) {
  const url = new URL(path, ROOT);
  for (const [name, value] of Object.entries(query))
    if (value != null) url.searchParams.set(name, String(value));
  return url.href;
}

/** @param {string} url @param {RequestInit} init @returns {Promise<any>} */
async function ask(url, init) {
  const silent = "The server does not answer.";
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...init }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (!response || !answer) throw new ApiError(silent, 0);
  if (!response.ok) throw new ApiError(answer.error ?? silent, response.status);
  return answer;
}

/** @param {string} path @param {Record<string, unknown>} [query] @param {RequestInit} [init] */
export const get = (path, query, init = {}) => ask(address(path, query), init);

/** @param {string} path @param {unknown} body @param {RequestInit} [init] */
export const post = (path, body = {}, init = {}) =>
  ask(address(path), {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    ...init,
  });

/** For requests that read a whole brain. */
export const UNHURRIED = { signal: null };

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Try until the server answers. @template T @param {() => Promise<T>} request @returns {Promise<T>} */
export async function eventually(request) {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      await sleep(1000);
    }
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
