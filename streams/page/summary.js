// The class at a glance.

import { draw, html, named } from "./dom.js";
import { classMean } from "./mastery.js";
import { isWorkingNow, percent } from "./words.js";

const list = document.querySelector("#summary");
let state;

export function reset() {
  state = { classroom: null, needHelp: null };
  list.replaceChildren();
}

export function update(changes) {
  const { classroom, needHelp } = Object.assign(state, changes);
  if (!classroom) return;
  const working = classroom.students.filter((student) => isWorkingNow(student.last_active));
  const weakest = weakestSkill(classroom);
  draw(
    list,
    tile("Students", classroom.students.length.toLocaleString("en")),
    tile("Active in the last 15 minutes", working.length.toLocaleString("en")),
    tile("Need help", needHelp ?? "…"),
    tile(
      "Weakest skill that most have tried",
      weakest ? [named(weakest.skill), " ", html("small", {}, percent(weakest.mean))] : "–",
    ),
  );
}

const tile = (title, value) => html("div", { class: "panel" }, html("dt", {}, title), html("dd", {}, value));

/** One student's bad start is not the class's weakness. */
function weakestSkill({ students, skills }) {
  const isCommon = (skill) => 2 * students.filter((student) => student.skills.has(skill)).length > students.length;
  const means = skills.filter(isCommon).map((skill) => ({ skill, mean: classMean(students, skill) }));
  return means.sort((a, b) => a.mean - b.mean)[0];
}
