// One piece of a student's work: what is wrong, and why the tracker thinks so.

import { html, named, quiet } from "./dom.js";
import { CONCERNS, concernsOf, factsOf, percent, unitOf } from "./words.js";

export function badge(concern) {
  const { shape, label } = CONCERNS[concern];
  return html("span", { class: `badge ${concern}` }, html("span", { "aria-hidden": "true" }, `${shape} `), label);
}

export function describeEpisode(episode) {
  const concerns = concernsOf(episode);
  const chances = (concerns.length ? concerns : ["wheelspin", "stopout"])
    .filter((risk) => typeof episode[risk] === "number")
    .map((risk) => `${percent(episode[risk])} chance of ${CONCERNS[risk].chanceOf}`);
  const what = concerns.length ? concerns.map((concern) => [badge(concern), " "]) : "Working ";
  return html(
    "div",
    { class: "episode" },
    html("p", {}, what, "on ", named(unitOf(episode))),
    quiet(factsOf(episode), chances.length > 0 && [" ", html("strong", {}, `${chances.join(", ")}.`)]),
  );
}
