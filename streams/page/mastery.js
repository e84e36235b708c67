// How a mastery is shown: always as a number, on a shade that lightens as it rises.

import { html } from "./dom.js";
import { inPercent } from "./words.js";

const BAND_STARTS = [0, 35, 50, 65, 80];
const ENOUGH_ANSWERS = 3;

export const shade = (mastery) => `shade-${BAND_STARTS.findLastIndex((start) => inPercent(mastery) >= start)}`;

export const figure = ({ mastery, answers }, unit = "") =>
  inPercent(mastery) + unit + (answers < ENOUGH_ANSWERS ? "?" : "");

export function legend() {
  const range = (start, i) => `${start}–${(BAND_STARTS[i + 1] ?? 101) - 1}`;
  const bands = BAND_STARTS.map((start, i) => html("span", { class: `shade-${i}` }, range(start, i)));
  return [
    html("span", { class: "ramp" }, "Needs practice", html("span", {}, bands), "Secure"),
    html("span", {}, `? under ${ENOUGH_ANSWERS} problems so far`),
    html("span", {}, "– not tried"),
  ];
}

/** The mean of those that there are. */
export function mean(values) {
  const known = values.filter((value) => value !== undefined);
  return known.length ? known.reduce((sum, value) => sum + value) / known.length : undefined;
}

export const classMean = (students, skill) => mean(students.map((student) => student.skills.get(skill)?.mastery));
