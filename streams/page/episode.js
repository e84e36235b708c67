// One piece of a student's work: what is wrong, and why the tracker thinks so.

import { html, named, quiet } from "./dom.js";
import { CONCERNS, concernsOf, factsOf, percent, unitOf } from "./words.js";

function badge(concern) {
  const { shape, label } = CONCERNS[concern];
  return html("span", { class: `badge ${concern}` }, html("span", { "aria-hidden": "true" }, `${shape} `), label);
}

/** The badge's shape alone, where there is no room for its words. */
export function flag(concern) {
  const { shape, label } = CONCERNS[concern];
  return html("span", { class: `flag ${concern}`, role: "img", "aria-label": label, title: label }, shape);
}

export const flagLegend = () =>
  Object.entries(CONCERNS).map(([concern, { label }]) => html("span", { "aria-hidden": "true" }, flag(concern), label));

export function describeEpisode(episode) {
  const concerns = concernsOf(episode);
  const chances = (concerns.length ? concerns : ["wheelspin", "stopout"])
    .filter((risk) => typeof episode[risk] === "number")
    .map((risk) => `${percent(episode[risk])} chance of ${CONCERNS[risk].chanceOf}`);
  const verdict =
    episode.status === "wheelspin"
      ? "Still no run of right answers."
      : chances.length > 0 && `Now: ${chances.join(", ")}.`;
  const what = concerns.length ? concerns.map((concern) => [badge(concern), " "]) : "Working ";
  return html(
    "div",
    { class: "episode" },
    html("p", {}, what, "on ", named(unitOf(episode))),
    quiet(factsOf(episode), verdict && [" ", html("strong", {}, verdict)]),
  );
}
