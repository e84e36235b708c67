// A class, students by skills.

import { draw, empty, html, named, onClick } from "./dom.js";
import { flag, flagLegend } from "./episode.js";
import { actAsGrid, keepingTabStop } from "./grid.js";
import { classMean, figure, legend, mean, shade } from "./mastery.js";
import { byName, counted, inPercent, percent } from "./words.js";

const PAGE = 50;
const MOST_LEVEL_HEADINGS = 8; // With more skills, their names are turned on end.
const NAME = "name";
const AVERAGE = "average";
const SKILL = "skill:"; // Starts the key of a skill's column, so that no skill is taken for the two above.

export const panel = document.querySelector("#heat-map");
const body = panel.querySelector(".body");
let state;

export function reset() {
  state = { classroom: null, concerns: new Map(), search: "", sortBy: NAME, direction: 1, page: 0 };
}

export function update(changes) {
  Object.assign(state, changes);
  if (state.classroom) keepingTabStop(body, () => draw(body, content()));
}

/** Where there is no class to show. */
export function explainAbsence(hasClasses) {
  if (hasClasses) draw(body, empty("Choose a class at the top.", "Its students and skills will be here."));
  else
    draw(body, empty("No classes yet.", "A class appears once your learning platform sends an answer that names it."));
}

/** The students whose ids hold the text that is searched for. */
export function matches() {
  const search = state.search.trim().toLowerCase();
  return (state.classroom?.students ?? []).filter((student) => student.student_id.toLowerCase().includes(search));
}

const averageOf = (student) => mean([...student.skills.values()].map((skill) => skill.mastery));

/** Those with no figure in the column come last, either way up. */
function sorted(students) {
  const { sortBy, direction } = state;
  const listed = students.toSorted((a, b) => byName(a.student_id, b.student_id));
  if (sortBy === NAME) return direction > 0 ? listed : listed.reverse();
  const valueOf = sortBy === AVERAGE ? averageOf : (student) => student.skills.get(sortBy.slice(SKILL.length))?.mastery;
  const ranks = new Map(listed.map((student) => [student, direction * (valueOf(student) ?? direction * 2)]));
  return listed.sort((a, b) => ranks.get(a) - ranks.get(b));
}

function content() {
  const students = sorted(matches());
  if (!students.length) return empty("No student in this class matches.", "Press Enter to look for that exact id.");
  const skills = state.classroom.skills.toSorted(byName);
  state.page = Math.min(state.page, Math.ceil(students.length / PAGE) - 1);
  const first = state.page * PAGE;
  const shown = students.slice(first, first + PAGE);
  const columns = [heading(NAME, "Student"), heading(AVERAGE, "Average"), skills.map((s) => heading(SKILL + s, s))];
  const table = html(
    "table",
    {
      class: skills.length > MOST_LEVEL_HEADINGS ? "wide" : "narrow",
      role: "grid",
      "aria-labelledby": "heat-map-title",
      "aria-describedby": "heat-map-advice",
    },
    html("thead", {}, html("tr", {}, columns), classRow(skills)),
    html(
      "tbody",
      {},
      shown.map((student) => studentRow(student, skills)),
    ),
  );
  const advice = "Choose a heading to sort, or a square to see that student. Arrow keys work too.";
  return [
    html("p", { class: "legend quiet" }, legend()),
    html("div", { class: "scroller" }, table),
    html(
      "footer",
      {},
      html("p", { class: "legend quiet" }, flagLegend()),
      html("p", { id: "heat-map-advice", class: "quiet" }, advice),
      students.length > PAGE && pager(first, shown.length, students.length),
    ),
  ];
}

function heading(key, title) {
  const order = state.sortBy === key && (state.direction > 0 ? "ascending" : "descending");
  const attributes = { scope: "col", tabindex: -1, title, "aria-sort": order, "data-key": key, "data-sort": key };
  return html("th", attributes, html("span", {}, named(title)));
}

function classRow(skills) {
  const { students } = state.classroom;
  const means = [mean(students.map(averageOf)), ...skills.map((skill) => classMean(students, skill))];
  return html("tr", { class: "whole" }, html("th", { scope: "row", tabindex: -1 }, "Whole class"), means.map(meanCell));
}

function meanCell(value) {
  const isKnown = value !== undefined;
  return html("td", { tabindex: -1, class: isKnown && shade(value) }, isKnown ? inPercent(value) : "–");
}

function studentRow(student, skills) {
  const { student_id: id } = student;
  const concern = state.concerns.get(id);
  return html(
    "tr",
    { "data-key": id, "data-student": id },
    html("th", { scope: "row", tabindex: -1, title: id }, html("span", {}, named(id), concern && flag(concern))),
    meanCell(averageOf(student)),
    skills.map((skill) => skillCell(skill, student.skills.get(skill))),
  );
}

function skillCell(skill, known) {
  const place = { tabindex: -1, "data-key": skill, "data-skill": skill };
  if (!known) return html("td", { ...place, "aria-label": "not tried" }, "–");
  const title = `${skill}: ${percent(known.mastery)}, ${known.right} of ${counted(known.answers, "problem")} right`;
  return html("td", { ...place, class: shade(known.mastery), title }, figure(known));
}

/** At either end a button is not `disabled`, which would drop the keyboard's focus. */
function pager(first, shown, total) {
  const turn = (label, step, isEnd) =>
    html("button", { "data-turn": isEnd ? 0 : step, "aria-disabled": String(isEnd) }, label);
  return html(
    "nav",
    { "aria-label": "Pages of students" },
    turn("Previous", -1, first === 0),
    html("span", { "aria-live": "polite" }, `${first + 1}–${first + shown} of ${total.toLocaleString("en")}`),
    turn("Next", 1, first + shown === total),
  );
}

function rearrange(changes) {
  update(changes);
  body.querySelector(".scroller").scrollTop = 0;
}

actAsGrid(body);
onClick(body, "turn", (step) => rearrange({ page: state.page + Number(step) }));
onClick(body, "sort", (key) =>
  rearrange({ sortBy: key, direction: key === state.sortBy ? -state.direction : 1, page: 0 }),
);
