// Signing in, and choosing a class. The choice is in the address's fragment, so it can be bookmarked.

import { get, token } from "./api.js";
import { draw, html } from "./dom.js";
import { explainAbsence } from "./heat-map.js";
import { poll } from "./polling.js";
import * as view from "./view.js";
import { byName } from "./words.js";

const NOT_ACCEPTED = "That token was not accepted. It may be mistyped, or may have been withdrawn.";
const CANNOT_READ = "That token may not read students' work. Ask for one with the scope “read”.";
const EVERYONE = "";

const element = (id) => document.getElementById(id);
const [picker, field] = [element("class"), element("token")];
let visit = null;
let classIds = null;
let shown = null;

function start() {
  visit?.abort();
  visit = new AbortController();
  const load = () =>
    get("classes").catch((error) => (error.status === 403 && token.get() ? null : Promise.reject(error)));
  poll({
    seconds: 10,
    signal: visit.signal,
    load,
    show: (reply) => (reply ? showClasses(reply) : signOut(CANNOT_READ)),
  });
}

function signOut(reason) {
  visit.abort();
  token.forget();
  view.clear();
  classIds = shown = null;
  draw(picker);
  setSignedIn(false);
  draw(element("refusal"), reason);
  field.focus();
}

function setSignedIn(isSignedIn) {
  element("sign-in").hidden = isSignedIn;
  element("school").hidden = element("controls").hidden = !isSignedIn;
  element("sign-out").hidden = token.get() === null;
}

function showClasses({ classes }) {
  classIds = classes.map((each) => each.class_id).sort(byName);
  setSignedIn(true);
  showChosen();
}

/** A class that is not among the token's is passed over, for the one in view or else the first. */
function showChosen() {
  const asked = new URLSearchParams(location.hash.slice(1)).get("class");
  const offered = [...classIds, EVERYONE];
  const chosen = [asked, shown || null, ...offered].find((id) => offered.includes(id));
  draw(
    picker,
    offered.map((id) => html("option", { value: id, "data-key": id }, id || "All students")),
  );
  picker.value = chosen;
  if (chosen !== shown) view.watch(chosen || null);
  if (chosen === EVERYONE) explainAbsence(classIds.length > 0);
  shown = chosen;
}

picker.addEventListener("change", () => (location.hash = new URLSearchParams({ class: picker.value })));
window.addEventListener("hashchange", () => classIds && showChosen());
window.addEventListener("refused", () => signOut(token.get() && NOT_ACCEPTED));
element("sign-out").addEventListener("click", () => signOut(null));
element("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const secret = field.value.trim();
  field.value = "";
  if (!/^[!-~]+$/.test(secret)) return signOut(NOT_ACCEPTED); // No header could hold it.
  draw(element("refusal"));
  token.set(secret);
  start();
});

start();
