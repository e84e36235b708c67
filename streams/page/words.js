// Numbers, times and the tracker's terms, as a teacher would say them.

const WORKING_NOW_MS = 15 * 60_000;
const relative = new Intl.RelativeTimeFormat("en");

export const byName = new Intl.Collator(undefined, { numeric: true }).compare; // So that 2 comes before 10.

export const inPercent = (share) => Math.round(100 * share);

export const percent = (share) => `${inPercent(share)}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const day = (time) => new Date(time).toLocaleDateString(undefined, { day: "numeric", month: "short" });

export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hour: "numeric", minute: "2-digit" });

export const duration = (seconds) => (seconds < 90 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`);

export const isWorkingNow = (time) => time !== null && Date.now() - new Date(time) < WORKING_NOW_MS;

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return relative.format(-minutes, "minute");
  if (minutes < 24 * 60) return relative.format(-Math.floor(minutes / 60), "hour");
  return relative.format(-Math.floor(minutes / (24 * 60)), "day");
}

/** The most pressing first. Each has a shape of its own, so none depends on colour. */
export const CONCERNS = {
  stuck: { shape: "■", label: "Stuck" },
  wheelspin: { shape: "▲", label: "May get stuck", chanceOf: "getting stuck" },
  stopout: { shape: "◆", label: "May give up", chanceOf: "giving up" },
};

export const concernsOf = (episode) => (episode.status === "wheelspin" ? ["stuck"] : episode.alerted);

/** What an episode, or an alert, is about. */
export const unitOf = (episode) => episode.assignment_id ?? episode.skill_id ?? episode.question_id;

export function factsOf({ problems, right, hints, answer_hints: shown }) {
  const facts = [`${right} of ${counted(problems, "problem")} right first time`];
  if (hints > shown) facts.push(`took ${counted(hints - shown, "hint")}`);
  if (shown) facts.push(`was shown the answer ${shown === 1 ? "once" : `${shown} times`}`);
  return `${facts.join(", ")}.`;
}
