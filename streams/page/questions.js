// The hardest questions, and how each goes wrong.

import { explain, get, part } from "./api.js";
import { bar, draw, empty, headings, html, named, onClick, quiet } from "./dom.js";
import { counted, duration, percent } from "./words.js";

export const panel = document.querySelector("#questions");
const body = panel.querySelector(".body");
let state;

export function reset(isOfClass) {
  state = { isOfClass, questions: null, opened: new Map() };
}

export function update(changes) {
  Object.assign(state, changes);
  if (state.questions) draw(body, content());
}

function content() {
  if (!state.questions.length) {
    return empty("Nothing to rank yet.", "A question is listed once it has been tried ten times.");
  }
  const scope = state.isOfClass ? "Among those that this class met lately. " : "";
  const titles = headings("Question", "Skills", "Right first time", "First tries", "Typical time");
  return [
    quiet(`${scope}The figures count every class. Choose a question to see its common wrong answers.`),
    html("div", { class: "scroller" }, html("table", { class: "plain" }, titles, state.questions.map(rows))),
  ];
}

function rows({ question_id: id, skill_ids: skills, difficulty }) {
  const opened = state.opened.get(id);
  const button = { class: "link", "data-question": id, "aria-expanded": String(Boolean(opened)) };
  return html(
    "tbody",
    { "data-key": id },
    html(
      "tr",
      {},
      html("th", { scope: "row" }, html("button", button, named(id))),
      html("td", {}, skills.length ? skills.map((skill, i) => [i > 0 && ", ", named(skill)]) : "–"),
      html("td", { class: "share" }, html("b", {}, percent(difficulty.share_correct)), bar(difficulty.share_correct)),
      html("td", {}, difficulty.answers.toLocaleString("en")),
      html("td", {}, difficulty.typical_seconds === null ? "–" : duration(difficulty.typical_seconds)),
    ),
    opened && html("tr", { class: "detail" }, html("td", { colspan: 5 }, wrongAnswers(opened))),
  );
}

function wrongAnswers({ answers, note }) {
  if (!answers) return note;
  if (!answers.length) return "No wrong answer has come from three students or more.";
  const item = ({ answer, times }) => html("li", {}, html("q", {}, named(answer)), ` ${counted(times, "time")}`);
  return ["Common wrong answers, on any try:", html("ul", {}, answers.map(item))];
}

onClick(body, "question", async (id) => {
  if (!state.opened.delete(id)) {
    const opened = { answers: null, note: "Loading…" };
    state.opened.set(id, opened);
    update({});
    try {
      opened.answers = (await get(`questions/${part(id)}`)).wrong_answers;
    } catch (error) {
      opened.note = explain(error);
    }
  }
  update({});
});
