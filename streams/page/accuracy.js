// How the latest predictions turned out, beside what guessing would get.

import { bar, draw, empty, headings, html, named, quiet } from "./dom.js";
import { counted, percent } from "./words.js";

const ENOUGH_TO_JUDGE = 100;
const ENOUGH_FOR_A_ROW = 20;

export const panel = document.querySelector("#accuracy");

export const isUntrained = ({ models }) => models.includes("prior");

export function show(reply) {
  const model = isUntrained(reply)
    ? quiet("No model has been trained yet, so predictions come from simple ratings.")
    : quiet("Model: ", named(reply.models.join(", ")));
  const tooFew = `It takes ${ENOUGH_TO_JUDGE}, and there have been ${reply.answers} since the service started.`;
  const figures = reply.answers < ENOUGH_TO_JUDGE ? empty("Too few answers to judge yet.", tooFew) : verdict(reply);
  draw(panel.querySelector(".body"), figures, model);
}

function verdict({ answers, accuracy, auc, share_correct: shareCorrect, calibration }) {
  const [guess, guessed] = shareCorrect >= 0.5 ? ["right", shareCorrect] : ["wrong", 1 - shareCorrect];
  const bands = calibration.filter((band) => band.answers >= ENOUGH_FOR_A_ROW);
  return [
    quiet(
      `Each answer is predicted before it is seen. These are the latest ${counted(answers, "answer")}, of every class.`,
    ),
    html(
      "div",
      { class: "scores" },
      score(accuracy, `of answers went as predicted. Always guessing “${guess}” would get ${percent(guessed)}.`),
      auc !== null &&
        score(auc, "of the time, a right answer was rated likelier than a wrong one. A coin would get 50%."),
    ),
    bands.length > 0 && quiet("Where a bar ends at its tick, students did just as well as predicted."),
    bands.length > 0 &&
      html(
        "table",
        { class: "plain tight" },
        headings("Predicted", "Really right", "Answers"),
        html("tbody", {}, bands.map(row)),
      ),
  ];
}

const score = (share, meaning) => html("p", {}, html("strong", {}, percent(share)), " ", meaning);

const row = ({ predicted, observed, answers }) =>
  html(
    "tr",
    {},
    html("th", { scope: "row" }, percent(predicted)),
    html("td", { class: "share" }, html("b", {}, percent(observed)), bar(observed, predicted)),
    html("td", {}, answers.toLocaleString("en")),
  );
