// All the panels, for one class or for everyone.

import * as accuracy from "./accuracy.js";
import { followAlerts } from "./alerts.js";
import { get, getClass } from "./api.js";
import { draw } from "./dom.js";
import { offer } from "./download.js";
import * as heatMap from "./heat-map.js";
import * as help from "./help.js";
import { poll } from "./polling.js";
import * as questions from "./questions.js";
import * as student from "./student.js";
import * as summary from "./summary.js";

const search = document.querySelector("#find-text");
let watching = null;

export function clear(classId = null) {
  watching?.abort();
  student.close();
  summary.reset();
  heatMap.reset();
  help.reset(classId === null);
  questions.reset(classId !== null);
  offer(classId);
  search.value = "";
  draw(document.querySelector("#news"));
  document.title = classId === null ? "mtlkt" : `${classId} · mtlkt`;
}

/** A `classId` of null is everyone whom the token may see. */
export function watch(classId) {
  clear(classId);
  watching = new AbortController();
  const { signal } = watching;
  const keep = ({ panel }, seconds, load, show) => poll({ panel, seconds, signal, load, show });
  const refreshers = [keep(help, 10, () => get("at-risk", { class_id: classId, limit: 1000 }), showAtRisk)];
  if (classId !== null) refreshers.push(keep(heatMap, 5, () => getClass(classId), showClass));
  keep(questions, 30, () => get("questions", { class_id: classId, limit: 10 }), questions.update);
  keep(accuracy, 10, () => get("accuracy"), showAccuracy);
  followAlerts(classId, signal, (alerts) => {
    help.announce(alerts);
    for (const refresh of refreshers) refresh();
  });
}

function showAtRisk(reply) {
  const concerns = help.concernsByStudent(reply.episodes);
  help.update({ reply });
  heatMap.update({ concerns });
  summary.update({ needHelp: `${concerns.size}${reply.more ? "+" : ""}` });
}

function showClass(classroom) {
  heatMap.update({ classroom });
  summary.update({ classroom });
}

function showAccuracy(reply) {
  accuracy.show(reply);
  help.update({ isUntrained: accuracy.isUntrained(reply) });
}

const school = document.querySelector("#school");
school.addEventListener("click", ({ target }) => {
  const studentId = target.closest("[data-student]")?.dataset.student;
  if (studentId) student.open(studentId, target.dataset.skill);
});
search.addEventListener("input", () => heatMap.update({ search: search.value, page: 0 }));
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  const found = heatMap.matches();
  if (search.value) student.open(found.length === 1 ? found[0].student_id : search.value);
});
