// Keeps a page up to date, and says so at the top when it cannot.

const troubles = new Map();

/** Shows the error of a source, or with none takes back its last. */
export function report(source, error) {
  if (error) troubles.set(source, error.message);
  else troubles.delete(source);
  const banner = document.getElementById("trouble");
  const text = [...new Set(troubles.values())].join("\n");
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

/** Calls `refresh` until the signal aborts, one call at a time. Returns a function that hastens the next. */
export function poll(signal, milliseconds, refresh) {
  let wake = () => {};
  let wanted = true;
  signal.addEventListener("abort", () => report(refresh));
  (async () => {
    await null; // the page is built first
    while (!signal.aborted) {
      const began = performance.now();
      if (wanted || !document.hidden) {
        wanted = false;
        const error = await refresh().then(() => null, (fault) => fault);
        if (!signal.aborted) report(refresh, error);
      }
      // An answer that is slow to make is asked for less often.
      const pause = Math.max(milliseconds, Math.min(2 * (performance.now() - began), 10 * milliseconds));
      if (!wanted) await new Promise((resolve) => setTimeout((wake = resolve), pause));
    }
  })();
  return () => {
    wanted = true;
    wake();
  };
}
