// Mastery of one skill, answer by answer. A point is {mastery, answer}.

import { html, svg } from "./dom.js";
import { clock, counted, day, percent } from "./words.js";

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [220, 44, 24, 12, 28];
const LABEL_WIDTH = 64;
const MARKS = {
  right: { label: "Right first time", path: "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0" },
  wrong: { label: "Wrong first time", path: "m-5-5l10 10m0-10l-10 10" },
  later: { label: "After a hint or a wrong try", path: "m-3-3h6v6h-6z" },
};

const kindOf = (answer) => (!answer.first_attempt ? "later" : answer.correct ? "right" : "wrong");

const mark = (kind, x, y) => svg("path", { class: `mark ${kind}`, d: `M${x} ${y}${MARKS[kind].path}` });

/** Answers are spaced evenly: by the clock, a lesson would be one blot and a weekend a desert. */
function placed(points, left, right, top, bottom) {
  const x = (i) => left + (right - left) * (points.length > 1 ? i / (points.length - 1) : 0.5);
  return points.map((point, i) => ({ ...point, x: x(i), y: bottom - (bottom - top) * point.mastery }));
}

const line = (places) => svg("polyline", { class: "line", points: places.map(({ x, y }) => `${x},${y}`).join(" ") });

export function trend(points) {
  const [first, last] = [points[0], points.at(-1)].map((point) => percent(point.mastery));
  if (points.length === 1) return `${last} after 1 answer`;
  return `From ${first} to ${last} over ${counted(points.length, "answer")}`;
}

export function sparkline(points) {
  const places = placed(points, 4, 116, 3, 25);
  const end = svg("circle", { cx: places.at(-1).x, cy: places.at(-1).y, r: 3 });
  return svg(
    "svg",
    { class: "spark", width: 120, height: 28, role: "img", "aria-label": trend(points) },
    line(places),
    end,
  );
}

export function chart(points, width) {
  const places = placed(points, LEFT + 16, width - RIGHT, TOP, HEIGHT - BOTTOM);
  const key = ([kind, { label }]) =>
    html("span", {}, svg("svg", { width: 14, height: 14, "aria-hidden": "true" }, mark(kind, 7, 7)), label);
  return [
    svg(
      "svg",
      { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": trend(points) },
      [0, 0.25, 0.5, 0.75, 1].map((share) => rule(share, width)),
      timeLabels(places),
      line(places),
      places.map(({ answer, x, y }) => mark(kindOf(answer), x, y)),
    ),
    html("p", { class: "legend quiet" }, Object.entries(MARKS).map(key)),
  ];
}

function rule(share, width) {
  const y = HEIGHT - BOTTOM - (HEIGHT - BOTTOM - TOP) * share;
  return [
    svg("line", { x1: LEFT, x2: width, y1: y, y2: y }),
    svg("text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, percent(share)),
  ];
}

/** The date where a day begins, else the time; an answer's number if it has neither. As many as fit. */
function timeLabels(places) {
  let previous = { x: -Infinity };
  return places.map(({ answer: { timestamp, number }, x }) => {
    const date = timestamp && day(timestamp);
    const time = timestamp ? clock(timestamp) : `no. ${number}`;
    const isNewDay = date && date !== previous.date;
    if (x - previous.x < LABEL_WIDTH || (!isNewDay && time === previous.time)) return null;
    previous = { x, date, time };
    return svg(
      "text",
      { x, y: HEIGHT - 8, "text-anchor": "middle", class: isNewDay && "date" },
      isNewDay ? date : time,
    );
  });
}
