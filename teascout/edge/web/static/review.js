// The course of a review: which leaves are on show, and saving and undoing this phone's answers.

import {
  api, attempt, byId, count, kind, leafPath, pause, percent, randomId, send, spoken, tell, when,
} from "./common.js";
import { filters, setUpFilters } from "./filters.js";
import { setClasses, showLabels } from "./labels.js";
import { room, showScreenful, ticked } from "./screenful.js";
import { fetched, showLeaf } from "./viewer.js";

const BATCH = 3; // other phones are not offered these
const MAX_SKIPPED = 500; // they travel in the address
const SETTLE_S = 0.3; // so that a double tap cannot answer for a leaf that nobody has seen
const SAVING = { tries: 2, patienceS: 4 };
const WHY = {
  unfamiliar: "It is unlike the leaves that it knows.",
  ambiguous: "It is not sure.",
  damaged: "By what?",
  "detectors disagree": "Its detectors disagree.",
};

const reviewer = (localStorage.reviewer ??= randomId());
let waiting = []; // from the queue
let picked = []; // on show in the queue's place: tapped in a picture, taken back or disputed
let skipped = [];
let together = false; // whether the next leaf comes with a screenful like it
let onShow = [];
let last = null; // the answer that Undo takes back
let unsure = null; // an answer that got no reply, and so may or may not be saved
let steps = Promise.resolve();
let busy = 0;

const say = (words) => (byId("last-words").textContent = words);

/** Nothing can be tapped until the work is done and the next leaf is there to see. */
function step(work = () => {}) {
  busy++;
  enable();
  steps = steps.then(async () => {
    if (await attempt(work, () => step(work))) await attempt(showNext, () => step());
    await pause(SETTLE_S);
    busy--;
    enable();
  });
}

const chosen = () => (onShow.length > 1 ? ticked() : onShow);

function enable() {
  byId("tools").disabled = busy;
  byId("answers").disabled = busy || !chosen().length;
  byId("undo").disabled = !(unsure ?? last);
  byId("context").disabled = byId("zoom").disabled = byId("stage").hidden;
  byId("skip").disabled = !onShow.length;
  byId("similar").disabled = !(onShow.length > 1 || guessOf(onShow[0]));
  byId("similar").textContent = onShow.length > 1 ? "One leaf" : "Similar leaves";
}

const guessOf = (leaf) => (leaf?.guess === "uncertain" ? undefined : leaf?.guess);

const queue = (more) =>
  api("queue", { ...filters(), reviewer, skip: skipped.slice(-MAX_SKIPPED).join(), ...more });

async function showNext() {
  onShow = [];
  try {
    const leaves = await nextLeaves();
    if (leaves.length) await show(leaves);
  } catch (error) {
    showBlank("The next leaf has not arrived.");
    throw error;
  }
}

async function nextLeaves() {
  if (!picked.length && !waiting.length) {
    const { leaves, others } = await queue({ limit: BATCH });
    waiting = leaves;
    const rest = others ? " Another phone has the last of them." : "";
    if (!leaves.length) showBlank(`No leaves are waiting.${rest}`);
  }
  const leaves = picked.length ? picked : waiting.slice(0, 1);
  if (!together || leaves.length !== 1) return leaves;
  const { leaves: similar } = await queue({ like: leaves[0].id, limit: room() - 1 });
  return [...leaves, ...similar];
}

function showBlank(words) {
  byId("stage").hidden = byId("screenful").hidden = true;
  byId("verdict").textContent = byId("origin").textContent = byId("leaf").dataset.id = "";
  tell(byId("blank"), words);
}

async function show(leaves) {
  const [leaf] = leaves;
  if (leaves.length > 1) {
    await showScreenful(leaves, enable);
    byId("stage").hidden = true;
  } else if (await showLeaf(leaf, pick)) byId("screenful").hidden = true;
  else showBlank("The picture of this leaf was not kept.");
  byId("blank").hidden = !(byId("stage").hidden && byId("screenful").hidden);
  byId("leaf").dataset.id = leaf.id;
  byId("verdict").textContent = verdict(leaves);
  const origin = [when(leaf.time), leaf.section, leaf.camera, leaf.source];
  byId("origin").textContent = origin.filter(Boolean).join(" · ");
  byId("unreview").hidden = leaves.length > 1 || !leaf.corrected;
  showLabels(guessOf(leaf), answer);
  onShow = leaves;
  if (waiting[1]) fetched(waiting[1], "frame").catch(() => {}); // its own turn will say why
}

function verdict([leaf, ...more]) {
  if (more.length) return "Tap any that differ, then name the rest.";
  if (leaf.missed) return "A missed leaf? Fit the box and name it, or Skip.";
  if (leaf.corrected) return `Reviewed as ${spoken(leaf.corrected)}.`;
  if (!guessOf(leaf)) return `The model ${leaf.score ? "cannot read" : "missed"} this leaf.`;
  const guess = spoken(leaf.guess);
  const view = leaf.reason ? `leans to ${guess}` : `says ${guess}, ${percent(leaf.confidence)}`;
  const why = WHY[leaf.why ?? leaf.reason ?? kind(leaf.label)];
  return `The model ${view}. ${together ? "No other leaf is like it." : (why ?? "")}`;
}

function pick(leaf) {
  if (!busy) step(() => ([picked, together] = [[leaf], false]));
}

async function change(method, id, body) {
  const options = { method, body: body && JSON.stringify(body), ...SAVING };
  const outcome = await api("answer", { reviewer, id }, options);
  unsure = null;
  takeUp(outcome);
  return outcome;
}

function takeUp(outcome) {
  last = outcome.last;
  setClasses(outcome.classes, last?.label);
}

const inWords = ({ label, leaves }) =>
  `${leaves.length > 1 ? `${leaves.length} leaves ` : ""}as ${spoken(label)}`;

function answer(label, saved = () => {}) {
  const shown = onShow;
  const leaves = chosen().map(({ id, corrected, missed }) => ({
    id, corrected, missed: missed?.map(Math.round),
  }));
  const said = JSON.stringify([label, leaves]);
  const id = unsure?.said === said ? unsure.id : randomId();
  step(async () => {
    say("Saving…");
    const outcome = await change("PUT", id, { label, leaves }).catch((error) => {
      if (error.passing) unsure = { id, said };
      say(error.passing ? "Not saved yet." : "Not saved.");
      throw error;
    });
    saved();
    moveOn(shown, outcome);
  });
}

/** A leaf that was left out of a screenful is shown alone, then or when its turn comes. */
function moveOn(shown, { leaves, disputed }) {
  const isOpen = ({ id }) => ![...leaves, ...disputed].some((leaf) => leaf.id === id);
  waiting = waiting.filter(isOpen);
  picked = disputed.slice(0, 1);
  together &&= !disputed.length && !isOpen(shown[0]);
  if (disputed.length) {
    const theirs = spoken(disputed[0].corrected);
    const saved = leaves.length ? `Saved ${count(leaves.length, "leaf", "leaves")}. ` : "";
    say(`${saved}Another phone has just called this leaf ${theirs}. Name it to overrule, or Skip.`);
  } else say(`Saved ${inWords(last)}.`);
}

function undo() {
  const { id } = unsure ?? last;
  unsure &&= { id }; // once it may be taken back, saying the same again is a new answer
  step(async () => {
    const { leaves } = await change("DELETE", id);
    if (leaves.length) [picked, together] = [leaves, false];
    say(leaves.length ? "Undone." : "That answer had not been saved.");
  });
}

function skip() {
  const passed = onShow.filter((leaf) => !leaf.missed).map((leaf) => leaf.id);
  skipped.push(...passed);
  [waiting, picked] = [waiting.filter(({ id }) => !passed.includes(id)), []];
  say("Skipped.");
}

function regroup() {
  together = onShow.length === 1;
  picked = picked.slice(0, 1);
}

/** It looks first, so that a second try cannot remove the review beneath. */
async function unreview() {
  const [seen] = onShow;
  const now = await api(leafPath(seen));
  const stands = now.corrected === seen.corrected;
  picked = [stands ? await send("DELETE", `${leafPath(seen)}/correction`) : now];
  takeUp(await api("answer", { reviewer }));
  say(stands ? "That review is removed." : "That review no longer holds.");
}

byId("not-a-leaf").onclick = ({ target }) => answer(target.value);
byId("naming").onsubmit = () => answer(byId("name").value, () => (byId("name").value = ""));
byId("desk").onclick = () => scrollTo(0, 0); // after the filter, leaves may be above the screen
byId("undo").onclick = undo;
byId("skip").onclick = () => step(skip);
byId("similar").onclick = () => step(regroup);
byId("unreview").onclick = () => {
  byId("naming").close();
  step(unreview);
};
showBlank();
step(async () => {
  takeUp(await api("answer", { reviewer }));
  if (last) say(`Last saved ${inWords(last)}.`);
  const id = new URLSearchParams(location.search).get("leaf");
  if (id) picked = [await api(leafPath({ id }))];
  await setUpFilters(() => step(() => ([waiting, picked, skipped] = [[], [], []])), "uncertain");
});
