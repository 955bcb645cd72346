// Runs before the Neuroglancer client, in the page and in each of its workers.
//
// The client takes a failed request for an empty chunk: it shows black and calls that loaded. Here a
// request for our data waits until the server answers, so an outage delays a picture and cannot blank it.
// Chunks that are asked for together also travel together, which spares a distant annotator the round trips.

(() => {
  const RETRY_MS = 500;
  const PATIENCE_MS = 60_000;
  const BATCH = 48;

  const inWorker = typeof document === "undefined";
  const own = new URL(
    inWorker ? location.href : /** @type {HTMLScriptElement} */ (document.currentScript).src,
  );
  const data = new URL("../data/", own).href;
  const plainFetch = self.fetch.bind(self);

  /** @param {string} url @param {RequestInit} [init] @returns {Promise<Response | undefined>} */
  async function attempt(url, init) {
    try {
      const signal = AbortSignal.any([
        AbortSignal.timeout(PATIENCE_MS),
        ...(init?.signal ? [init.signal] : []),
      ]);
      const response = await plainFetch(url, { ...init, signal });
      // The connection can also break halfway through the body.
      if (response.ok || response.status === 404 || response.status === 416) {
        await response.clone().arrayBuffer();
        return response;
      }
    } catch {
      init?.signal?.throwIfAborted();
    }
  }

  /** @param {string} url @param {RequestInit} [init] */
  async function patiently(url, init) {
    for (let tries = 1; ; tries++) {
      const response = await attempt(url, init);
      if (response) return response;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS * Math.min(tries, 4)));
    }
  }

  /** @typedef {{name: string, init?: RequestInit, resolve: (response: Response | Promise<Response>) => void}} Wanted */
  /** @type {Map<string, Wanted[]>} */
  const batches = new Map();

  /** @param {string} volumes @param {Wanted[]} wanted */
  async function send(volumes, wanted) {
    const body = JSON.stringify(wanted.map((one) => one.name));
    const response = await attempt(volumes, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body,
    });
    // One by one, a chunk that cannot be read holds up no other, and one that is no longer needed is dropped.
    if (!response?.ok) return wanted.forEach((one) => one.resolve(patiently(volumes + one.name, one.init)));
    const bytes = await response.arrayBuffer();
    let start = 4 * wanted.length;
    for (const [index, one] of wanted.entries()) {
      const size = new DataView(bytes).getUint32(4 * index, true);
      const answer = size
        ? new Response(new Uint8Array(bytes, start, size))
        : new Response(null, { status: 404 });
      one.resolve(Object.defineProperty(answer, "url", { value: volumes + one.name }));
      start += size;
    }
  }

  /** @param {string} volumes @param {Wanted} one */
  function gather(volumes, one) {
    if (!batches.has(volumes)) {
      batches.set(volumes, []);
      setTimeout(() => {
        const wanted = batches.get(volumes) ?? [];
        batches.delete(volumes);
        while (wanted.length) send(volumes, wanted.splice(0, BATCH));
      });
    }
    batches.get(volumes)?.push(one);
  }

  self.fetch = (input, init) => {
    if (typeof input !== "string" || !input.startsWith(data)) return plainFetch(input, init);
    const chunk = input.slice(data.length).match(/^([^/~]+\/volumes\/)([^/]+\/\d+\/c\/[\d/]+)$/);
    if (!chunk || init?.method || new Headers(init?.headers).has("range")) return patiently(input, init);
    return new Promise((resolve) => gather(data + chunk[1], { name: chunk[2], init, resolve }));
  };

  if (inWorker) {
    const bundle = own.searchParams.get("bundle") ?? "";
    if (/^\w+\.\w+\.js$/.test(bundle)) /** @type {any} */ (self).importScripts(bundle);
  } else {
    self.Worker = class extends Worker {
      /** @param {string | URL} url @param {WorkerOptions} [options] */
      constructor(url, options) {
        super(`${own.href}?bundle=${String(url).split("/").pop()}`, options);
      }
    };
  }
})();
