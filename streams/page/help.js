// Who needs help now, and why.

import { draw, empty, html, named, onClick, quiet } from "./dom.js";
import { describeEpisode } from "./episode.js";
import { CONCERNS, ago, byName, concernsOf, counted, isWorkingNow, unitOf } from "./words.js";

const SHOWN_AT_FIRST = 6;
const NEW_FOR_MS = 120_000;

export const panel = document.querySelector("#help");
const body = panel.querySelector(".body");
let state;

export function reset(showsClass) {
  state = { showsClass, reply: null, isUntrained: false, showsAll: false, alertedAt: new Map() };
}

export function update(changes) {
  Object.assign(state, changes);
  if (state.reply) draw(body, content());
}

/** Marks the students that these alerts are about as new, and tells a screen reader. */
export function announce(alerts) {
  const news = alerts.filter((alert) => !alert.past && (alert.kind !== "outcome" || alert.outcome === "wheelspin"));
  for (const alert of news) state.alertedAt.set(alert.student_id, Date.now());
  const sentences = news.slice(-3).map((alert) => {
    const concern = alert.outcome ? "is stuck" : CONCERNS[alert.kind].label.toLowerCase();
    return `${alert.student_id} ${concern} on ${unitOf(alert)}.`;
  });
  if (news.length) draw(document.querySelector("#news"), sentences.join(" "));
}

/** Each student's most pressing concern. */
export function concernsByStudent(episodes) {
  const order = Object.keys(CONCERNS);
  const worst = (its) => order.find((concern) => its.flatMap(concernsOf).includes(concern));
  return new Map([...byStudent(episodes)].map(([studentId, its]) => [studentId, worst(its)]));
}

function byStudent(episodes) {
  const students = new Map(episodes.map((episode) => [episode.student_id, []]));
  for (const episode of episodes) students.get(episode.student_id).push(episode);
  return students;
}

const isNew = (studentId) => Date.now() - state.alertedAt.get(studentId) < NEW_FOR_MS;

/** The service gives the latest first. Those at work go by name instead, or the list would jump with each answer. */
function inOrder(students) {
  const rank = ([id, [latest]]) => (isNew(id) ? 0 : isWorkingNow(latest.last_active) ? 1 : 2);
  return [...students].sort((a, b) => rank(a) - rank(b) || (rank(a) < 2 ? byName(a[0], b[0]) : 0));
}

function content() {
  const students = inOrder(byStudent(state.reply.episodes));
  const shown = state.showsAll ? students : students.slice(0, SHOWN_AT_FIRST);
  const more = { "data-key": "more", "data-more": "", "aria-expanded": String(state.showsAll) };
  return [
    students.length
      ? html("ul", { class: "cards" }, shown.map(card))
      : empty("No one is flagged right now.", "This list updates by itself as students work."),
    students.length > SHOWN_AT_FIRST &&
      html("button", more, state.showsAll ? "Show fewer" : `Show all ${students.length}`),
    state.reply.more && quiet("There are more than this list can hold. These were active most recently."),
    state.isUntrained &&
      quiet("Early warnings begin once a model has been trained. Until then, only those already stuck are listed."),
  ];
}

function card([studentId, [latest, ...others]]) {
  const { last_active: lastActive, class_id: classId } = latest;
  return html(
    "li",
    { "data-key": studentId },
    html(
      "header",
      {},
      html("button", { class: "link", "data-student": studentId }, named(studentId)),
      isNew(studentId) && html("span", { class: "new" }, "New"),
      html("span", { class: "when" }, state.showsClass && classId && [named(classId), " · "], ago(lastActive)),
    ),
    describeEpisode(latest),
    others.length > 0 && quiet(`Also flagged on ${counted(others.length, "other piece")} of work.`),
  );
}

onClick(body, "more", () => update({ showsAll: !state.showsAll }));
