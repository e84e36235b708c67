// One student: their work in hand, and their mastery over time.

import { get, part } from "./api.js";
import { chart, sparkline, trend } from "./chart.js";
import { draw, empty, headings, html, named, onClick, quiet } from "./dom.js";
import { describeEpisode } from "./episode.js";
import { figure, shade } from "./mastery.js";
import { poll } from "./polling.js";
import { ago, byName, clock, counted, day, percent } from "./words.js";

const dialog = document.querySelector("#student");
const body = dialog.querySelector(".body");
let state = null;

/** With no `skill`, the chart is of the one last practised. */
export function open(studentId, skill) {
  close();
  state = { skill, listsAnswers: false, closing: new AbortController() };
  draw(dialog.querySelector("h2"), named(studentId));
  dialog.showModal();
  poll({ panel: dialog, seconds: 5, signal: state.closing.signal, load: () => load(studentId), show: update });
}

export function close() {
  state?.closing.abort();
  state = null;
  draw(dialog.querySelector("h2"));
  dialog.close();
}

async function load(studentId) {
  const path = `students/${part(studentId)}`;
  try {
    const [student, { answers }] = await Promise.all([get(path), get(`${path}/history`)]);
    return { student, histories: bySkill(answers) };
  } catch (error) {
    if (error.status === 403 || error.status === 404) return { student: null };
    throw error;
  }
}

/** The skill that was practised last comes last. */
function bySkill(answers) {
  const histories = new Map();
  for (const answer of answers) {
    for (const [skill, mastery] of Object.entries(answer.mastery)) {
      const before = histories.get(skill) ?? [];
      histories.delete(skill);
      histories.set(skill, [...before, { mastery, answer }]);
    }
  }
  return histories;
}

function update(changes) {
  Object.assign(state, changes);
  draw(body, state.student ? content() : empty("No such student in your classes.", "An id must match exactly."));
}

function content() {
  const { student, histories } = state;
  const skills = Object.entries(student.skills).sort(([a, x], [b, y]) => x.mastery - y.mastery || byName(a, b));
  state.skill ??= [...histories.keys()].at(-1) ?? skills[0]?.[0];
  const totals = `${student.right} of ${counted(student.answers, "problem")} right first time`;
  const titles = headings("Skill", "Mastery", "Right first time", "Lately");
  return [
    quiet(
      student.classes.map((id) => [named(id), " · "]),
      totals,
      student.last_active && ` · last active ${ago(student.last_active)}`,
    ),
    student.episodes.length > 0 &&
      html(
        "ul",
        { class: "cards", "data-key": "work" },
        student.episodes.map((each) => html("li", {}, describeEpisode(each))),
      ),
    skills.length
      ? [
          html(
            "section",
            { "data-key": "history" },
            html("h3", {}, "Mastery over time: ", named(state.skill)),
            overTime(),
          ),
          html("h3", {}, "Every skill, weakest first"),
          html(
            "table",
            { class: "plain skills", "data-key": "skills" },
            titles,
            html("tbody", {}, skills.map(skillRow)),
          ),
        ]
      : empty("No mastery to show.", "None of this student's questions named a skill."),
  ];
}

function overTime() {
  const points = state.histories.get(state.skill);
  if (!points) return empty("No recent answers on this skill.", "The chart covers a student's last 100 answers.");
  const toggle = { class: "link", "data-list": "", "aria-expanded": String(state.listsAnswers) };
  const titles = headings("When", "Question", "Answer", "Mastery after it");
  return [
    quiet(`${trend(points)}.`),
    chart(points, body.clientWidth),
    html("button", toggle, "These answers as a list"),
    state.listsAnswers && html("table", { class: "plain tight" }, titles, html("tbody", {}, points.map(answerRow))),
  ];
}

function answerRow({ mastery, answer }) {
  const when = answer.timestamp ? `${day(answer.timestamp)}, ${clock(answer.timestamp)}` : `Answer ${answer.number}`;
  const how = answer.first_attempt
    ? ""
    : answer.hints
      ? `, after ${counted(answer.hints, "hint")}`
      : ", on a later try";
  const cells = [when, named(answer.question_id ?? "–"), (answer.correct ? "Right" : "Wrong") + how, percent(mastery)];
  return html(
    "tr",
    {},
    cells.map((cell) => html("td", {}, cell)),
  );
}

function skillRow([skill, known]) {
  const points = state.histories.get(skill);
  const button = { class: "link", "data-chart": skill, "aria-pressed": String(skill === state.skill) };
  return html(
    "tr",
    { "data-key": skill },
    html("th", { scope: "row" }, html("button", button, named(skill))),
    html("td", {}, html("span", { class: `chip ${shade(known.mastery)}` }, figure(known, "%"))),
    html("td", {}, `${known.right} of ${known.answers}`),
    html("td", {}, points ? sparkline(points) : "–"),
  );
}

onClick(body, "list", () => update({ listsAnswers: !state.listsAnswers }));
onClick(body, "chart", (skill) => {
  update({ skill });
  body.querySelector("section").scrollIntoView({ block: "nearest" });
});
dialog.addEventListener("close", () => dialog.open || close()); // The event comes late: another may be open by then.
