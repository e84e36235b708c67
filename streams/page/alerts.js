// The stream of alerts. It is read with fetch, because EventSource cannot send a token.

import { request } from "./api.js";
import { draw, html } from "./dom.js";
import { sleep, untilVisible } from "./polling.js";

const SILENCE_MS = 45_000; // Three of the service's heartbeats.
const RETRY_MS = 2000;

/**
 * Calls `onAlerts` with each batch until `signal` aborts, and with none at each connection: the caller then reads what
 * it missed from the list of who is at risk.
 */
export async function followAlerts(classId, signal, onAlerts) {
  showState("Connecting…");
  while (!signal.aborted) {
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    signal.addEventListener("abort", hangUp, { signal: connection.signal });
    // A browser allows a host six connections, so tabs in the background give theirs up.
    document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
    await listen(classId, connection, onAlerts).catch(() => {}); // However it ends, the cure is to connect again.
    hangUp();
    if (!signal.aborted) showState("Reconnecting…");
    await sleep(RETRY_MS);
    await untilVisible();
  }
}

async function listen(classId, connection, onAlerts) {
  const response = await request("alerts", { class_id: classId }, connection.signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  showState("Live");
  onAlerts([]);
  for (let rest = ""; ;) {
    const watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
    const { value, done } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    const alerts = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
    if (alerts.length) onAlerts(alerts);
  }
}

const showState = (state) => draw(document.querySelector("#live"), html("span", { "data-state": state }, state));
