// Keeping a panel fresh, and saying so when it is not.

import { explain } from "./api.js";
import { draw, quiet } from "./dom.js";
import { clock } from "./words.js";

const RETRY_SECONDS = 3;
const LEAST_REST_MS = 500;
const MOST_REST_MS = 20_000;

const troubles = new Map(); // What is wrong, for each poll whose last try failed.

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A tab that nobody is looking at asks for nothing. */
export async function untilVisible() {
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Calls `show` with what `load` gives, every few seconds until `signal` aborts, and then empties the panel: one class's
 * figures never stand under another's name. Returns a function that asks for the next round early.
 */
export function poll({ panel, seconds, signal, load, show }) {
  const [body, stale] = [".body", ".stale"].map((name) => panel?.querySelector(name));
  let wake = () => {};
  let shownAt = null;

  function report(error) {
    if (error) troubles.set(load, explain(error));
    else troubles.delete(load);
    const [first] = troubles.values();
    draw(document.querySelector("#trouble"), first && `${first} This page keeps trying.`);
    if (!panel) return;
    draw(stale, error && (shownAt ? `Out of date: this is how things stood at ${clock(shownAt)}.` : explain(error)));
  }

  async function round() {
    try {
      const reply = await load();
      if (signal.aborted) return 0;
      show(reply);
      shownAt = Date.now();
      report(null);
      return seconds;
    } catch (error) {
      if (signal.aborted) return 0;
      report(error);
      if (!error.status) console.warn(error);
      return error.retrySeconds || RETRY_SECONDS;
    }
  }

  async function run() {
    while (!signal.aborted) {
      const woken = new Promise((resolve) => (wake = resolve));
      const began = performance.now();
      const due = sleep(1000 * (await round()));
      // However many alerts come, a slow service gets time to itself.
      await sleep(Math.min(Math.max(LEAST_REST_MS, 2 * (performance.now() - began)), MOST_REST_MS));
      await Promise.race([due, woken]);
      await untilVisible();
    }
  }

  signal.addEventListener("abort", () => {
    report(null);
    body?.replaceChildren();
  });
  body?.replaceChildren(quiet("Loading…"));
  run();
  return () => wake();
}
