// The buttons that name a leaf. Each keeps its place from leaf to leaf, and the guess is ticked.

import { byId, count, element } from "./common.js";

let classes = [];
let recent = []; // the labels that this person gave, latest first

export function setClasses(known, lastLabel) {
  classes = known;
  recent = [...new Set([lastLabel, ...recent])];
}

const keyOf = (label) => label?.toLowerCase().replace(/[\s_-]/g, "");

/** A leaf's guess is in its own model's spelling. */
export function showLabels(guessed, answer) {
  const places = innerHeight < 640 ? 6 : 10; // the rest are under "New or other"
  const labels = classes.map(({ label }) => label);
  const guess = labels.find((label) => keyOf(label) === keyOf(guessed));
  const byNeed = [...new Set([guess, "healthy", ...recent, ...labels])];
  const shown = byNeed.filter((label) => labels.includes(label)).slice(0, places);
  const button = ({ label, name }, ...notes) => {
    const small = notes.filter(Boolean).map((note) => element("small", {}, note));
    const made = element("button", { value: label }, name, ...small);
    made.onclick = () => {
      byId("naming").close();
      answer(label);
    };
    return made;
  };
  byId("labels").replaceChildren(
    ...classes.filter(({ label }) => shown.includes(label)).map((one) => {
      const made = button(one, one.wanted ? `${one.wanted} more` : one.examples && "enough");
      made.classList.toggle("primary", one.label === guess);
      return made;
    }),
  );
  byId("classes").replaceChildren(...classes.map((one) => button(one, progress(one), one.signs)));
}

function progress({ examples, wanted }) {
  const given = count(examples, "example", "examples");
  if (wanted) return `${given}; the model wants ${wanted} more.`;
  return examples ? `${given}: enough to learn from.` : "No examples yet.";
}

byId("other").onclick = () => byId("naming").showModal();
byId("cancel").onclick = () => byId("naming").close();
