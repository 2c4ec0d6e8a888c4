// The live picture with its hints, and the device's health.

import { api, byId, count, element, marked, onTap, pause, send, tell, when } from "./common.js";

const PICTURE_EVERY_S = 0.5;
const HEALTH_EVERY_S = 3;
const PATIENCE_S = 10;
const STALE_S = 5;
const UNTOUCHED_S = 600; // a page that is left open must not keep a solar device's camera on
const CLOCK_SLACK_S = 60;
const HINTS = {
  sharpness: (value) => `Sharpness ${value.toFixed(2)}`,
  exposure: (value) => `Brightness ${Math.round(value / 2.55)}%`,
  leaf_size: (value) => (value ? `Leaf size ${value} px` : "Leaf size"),
};
const STATES = {
  starting: "Starting: it is testing its model",
  running: "Working",
  sleeping: "Resting between bursts",
};

const cameras = byId("camera");
let shown = null;
let touched = Date.now();

const soon = () => ({ patienceS: PATIENCE_S, tries: 1 });

const check = (verdict, title, detail = "") =>
  element("li", { className: verdict }, element("b", { className: "sentence" }, title), detail);

/** The next request waits for the last, so a slow phone sees fewer pictures, never old ones. */
async function repeat(work, everyS) {
  for (;;) {
    const idle = Date.now() - touched > 1000 * UNTOUCHED_S;
    byId("resume").hidden = !idle;
    if (idle) markStale();
    await Promise.all([pause(everyS), document.hidden || idle || work()]);
  }
}

function markStale(words) {
  byId("view").classList.add("stale");
  byId("hints").hidden = true;
  tell(byId("view-note"), words);
}

async function showPicture() {
  try {
    const view = await api("live", { camera: cameras.value, held: shown?.id }, soon());
    if (view.picture) {
      byId("view").replaceChildren(await marked(view));
      byId("hints").replaceChildren(...Object.keys(HINTS).map((name) => hint(name, view)));
      shown = view;
    }
    if (view.age_s > STALE_S) {
      const taken = when(Date.now() - 1000 * view.age_s);
      return markStale(`This picture is from ${taken}. Waiting for a new one.`);
    }
    byId("view").classList.remove("stale");
    byId("hints").hidden = false;
    const notes = [
      shown.reason && `Not assessed: ${shown.reason}.`,
      !shown.logged && "Shown for aiming, not logged.",
    ];
    tell(byId("view-note"), notes.filter(Boolean).join(" "));
  } catch (error) {
    markStale(`No live picture: ${error.message}`);
  }
}

function hint(name, view) {
  const { verdict, value, advice } = view.hints[name];
  return check(verdict, HINTS[name](value), advice);
}

async function showHealth(status) {
  try {
    status ??= await api("status", {}, soon());
    byId("health").replaceChildren(...checks(status));
    offerCameras(status.cameras.map((camera) => camera.name));
  } catch (error) {
    status = null;
    byId("health").replaceChildren(check("bad", error.message));
  }
  byId("set-time").hidden = !(status?.state in STATES) || (status.clock_trusted && agrees(status));
}

function* checks(status) {
  yield* status.problems.map((problem) => check("bad", problem));
  if (status.state in STATES) {
    const next = status.wakes_s ? `The next is at ${when(1000 * status.wakes_s)}.` : "";
    yield check("good", STATES[status.state], next);
    yield clockCheck(status);
  }
  for (const camera of status.cameras.filter((camera) => !camera.detail)) {
    const lost = Object.values(camera.not_assessed).reduce((sum, number) => sum + number, 0);
    const counts = `${count(camera.leaves, "leaf", "leaves")} logged. ` +
      (lost ? `${lost} of ${camera.frames} pictures were unusable. ` : "") +
      `Position: ${camera.position}.`;
    yield check(2 * lost > camera.frames ? "fair" : "good", `Camera ${camera.name}`, counts);
  }
  if (status.keeping_pictures) yield check("good", `${(status.free_bytes / 1e9).toFixed(1)} GB free`);
  if (status.celsius !== null) {
    const heat = `${Math.round(status.celsius)} °C`;
    yield status.hot ? check("fair", heat, "Hot, so it works slowly. Shade it.") : check("good", heat);
  }
  if (status.model) {
    const detail = [`${status.model} on ${status.backend}`, ...status.notes].join(". ");
    yield check(status.notes.length ? "fair" : "good", "Model", detail);
  }
}

const agrees = (status) => Math.abs(status.now_s - Date.now() / 1000) < CLOCK_SLACK_S;

function clockCheck(status) {
  const style = { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" };
  const time = new Date(1000 * status.now_s).toLocaleString([], style);
  if (!status.clock_trusted) return check("fair", "The clock is not set", `It guesses ${time}.`);
  if (!agrees(status)) return check("fair", "The clock differs from this phone's", `It says ${time}.`);
  return check("good", "The clock is set", time);
}

function offerCameras(names) {
  const offered = [...cameras.options].map((option) => option.value);
  if (names.length && JSON.stringify(names) !== JSON.stringify(offered)) {
    cameras.replaceChildren(...names.map((value) => element("option", { value }, value)));
    cameras.hidden = names.length < 2;
  }
}

for (const event of ["click", "keydown", "visibilitychange"]) {
  document.addEventListener(event, () => (touched = Date.now()));
}
onTap(byId("set-time"), async () => {
  await showHealth(await send("POST", "time", { time_s: Date.now() / 1000 }));
});
repeat(showHealth, HEALTH_EVERY_S);
repeat(showPicture, PICTURE_EVERY_S);
