// The class as a CSV file. A plain link could not carry the token.

import { explain, part, request } from "./api.js";
import { draw, html } from "./dom.js";

const button = document.querySelector("#download");
const trouble = document.querySelector("#download-trouble");

/** With null, there is nothing to download. */
export function offer(classId) {
  button.hidden = classId === null;
  button.onclick = () => save(classId);
  draw(trouble);
}

async function save(classId) {
  draw(trouble);
  try {
    const response = await request(`classes/${part(classId)}`, { format: "csv" });
    const href = URL.createObjectURL(await response.blob());
    html("a", { href, download: `${classId}.csv` }).click(); // The browser makes a safe file name of it.
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    draw(trouble, `Nothing was downloaded. ${explain(error)}`);
  }
}
