// A walk: photos of one section after another, each answered at once and logged.

import { agrees, fullTime, setUpClock } from "./clock.js";
import {
  agreed, api, attempt, byId, chosenFiles, count, element, kind, largerFirst, marked, percent, plainly,
  spoken, tell,
} from "./common.js";
import { Outbox } from "./outbox.js";

const { site } = byId("walk").dataset;
const outbox = new Outbox(site, show);
const [menu, typed] = [byId("section"), byId("name")];
const shown = new Set();

/** Where photos go now, or nothing until that is chosen. */
function destination() {
  if (menu.value === "unlogged") return { path: "scan" };
  const walk = { path: "walk", time_s: Date.now() / 1000 };
  if (menu.value === "placed") return walk;
  const section = menu.value === "typed" ? typed.value.trim() : menu.value.slice("in ".length);
  return /[\p{L}\p{N}]/u.test(section) && { ...walk, section };
}

function chooseSection() {
  typed.hidden = menu.value !== "typed";
  byId("photos").disabled = !destination();
  sessionStorage.setItem(`section ${site}`, JSON.stringify([menu.value, typed.value]));
}

function show() {
  showWaiting(outbox);
  showAnswers();
}

function showWaiting({ waiting, fault, share }) {
  const kept = waiting.every((photo) => photo.stored);
  const words = fault
    ? `not sent yet. ${plainly(fault)} This page keeps trying.`
    : `to go. ${share < 1 ? `Sending ${percent(share)}` : "Looking"}…`;
  const warning = kept ? "" : " Keep this page open: the phone could not store them.";
  tell(byId("waiting"), waiting.length ? `${photos(waiting)} ${words}${warning}` : "");
  byId("stuck").hidden = !(fault && waiting.length);
}

function showAnswers() {
  const fresh = outbox.photos.filter((photo) => !photo.file && !shown.has(photo.id));
  if (!fresh.length) return;
  byId("how").hidden = true;
  tell(byId("tally"), tally());
  for (const photo of fresh) {
    shown.add(photo.id);
    byId("answers").prepend(card(photo));
  }
  // The newest is opened, unless the walker is looking at another.
  const opened = byId("answers").querySelector("[open]");
  if (!opened?.dataset.chosen) {
    if (opened) opened.open = false;
    byId("answers").querySelector("details").open = true;
  }
}

const photos = (list) => count(list.length, "photo", "photos");

const flagged = (answer) =>
  answer.leaves.filter((leaf) => !["healthy", "unsure"].includes(kind(leaf.label)));

/** For each section. A photo that was sent twice counts once, where it is now. */
function tally() {
  const logged = outbox.photos.map((photo) => photo.answer).filter((answer) => answer?.logged);
  const answers = [...new Map(logged.map((answer) => [answer.picture, answer])).values()];
  const lines = [...new Set(answers.map((answer) => answer.logged.section))].map((section) => {
    const own = answers.filter((answer) => answer.logged.section === section);
    const having = (...styles) => own.filter((answer) => styles.includes(verdict(answer)[0])).length;
    const unclear = having("unsure") ? `, ${having("unsure")} unclear` : "";
    const counts = `${photos(own)} logged, ${having("sick", "damaged")} with damage${unclear}`;
    return `${section ?? "No section"}: ${counts}`;
  });
  return lines.join("\n");
}

/** A photo's style and headline. Clean leaves in the background do not make it green. */
function verdict(answer) {
  const { assessed, advice, leaves } = answer;
  if (!assessed) return ["unsure", `Not assessed. ${advice}`];
  if (!leaves.length) return ["unsure", "No leaves found. Move closer."];
  const sick = flagged(answer);
  if (sick.length) {
    const causes = counted(sick.map(({ label }) => (label === "damaged" ? "damage" : spoken(label))));
    const words = causes.map(([cause, number]) => `${cause} on ${count(number, "leaf", "leaves")}`);
    const lead = kind(largest(leaves).label) === "healthy" ? "largest leaf healthy; " : "";
    const style = sick.some((leaf) => kind(leaf.label) === "sick") ? "sick" : "damaged";
    return [style, lead + words.join(", ")];
  }
  const states = leaves.map((leaf) => (leaf.reason === "unreadable" ? leaf.reason : leaf.label));
  const words = counted(states).map(([state, number]) => `${number} ${state}`).join(", ");
  const isUnread = largest(leaves).reason === "unreadable";
  if (isUnread) return ["unsure", `${words}. Move closer, and hold still.`];
  return [states.includes("uncertain") ? "unsure" : "healthy", words];
}

const largest = (leaves) => [...leaves].sort(largerFirst)[0];

/** Each word with its count, the commonest first. */
const counted = (words) =>
  [...new Set(words)]
    .map((word) => [word, words.filter((other) => other === word).length])
    .sort((a, b) => b[1] - a[1]);

function fate({ logged }) {
  if (!logged) return "Not logged";
  const place = logged.section ? ` in ${logged.section}` : "";
  return `${logged.new ? "Logged" : "Already logged"}${place}`;
}

function card({ name, answer, refusal }) {
  const [style, headline] = answer ? verdict(answer) : ["refused", refusal];
  const about = answer ? `${fate(answer)} · ${name}` : "Not logged";
  const words = element(
    "div", {}, element("b", { className: "sentence" }, headline),
    element("span", { className: "small" }, about),
  );
  const summary = element("summary", {}, words);
  const details = element("details", {}, summary);
  if (answer) {
    summary.prepend(element("img", { loading: "lazy", alt: "", src: answer.picture }));
    summary.onclick = () => (details.dataset.chosen = details.open ? "" : "yes");
    details.ontoggle = async () => {
      const parts = details.open ? [await marked(answer), ...reviewLink(answer)] : [];
      while (summary.nextSibling) summary.nextSibling.remove();
      details.append(...parts);
    };
  }
  return element("li", { className: style }, details);
}

function reviewLink({ logged }) {
  const leaf = logged && (largest(flagged(logged)) ?? largest(logged.leaves))?.id;
  const href = `/review?${new URLSearchParams({ leaf })}`;
  return leaf ? [element("a", { className: "button", href }, "Correct this answer")] : [];
}

/** A device that is days out would leave this walk out of this week's report. */
function showClock(clock) {
  byId("clock").hidden = agrees(clock);
  byId("clock-note").textContent = `The device's clock says ${fullTime(clock.now_s)}.`;
}

[menu.value, typed.value] = JSON.parse(sessionStorage.getItem(`section ${site}`)) ?? ["", ""];
menu.onchange = typed.oninput = chooseSection;
chooseSection();
for (const input of [byId("take"), byId("choose")]) {
  chosenFiles(input, (files) => outbox.add(files, destination()));
}
byId("send-now").onclick = window.ononline = () => outbox.hurry();
byId("discard").onclick = async () => {
  if (await agreed(`Discard the ${photos(outbox.waiting)} not yet sent?`)) outbox.discardWaiting();
};
outbox.run();
setUpClock(showClock);
attempt(async () => showClock(await api("time")));
