// The live picture with its hints, and the device's health.

import { agrees, setUpClock } from "./clock.js";
import { api, byId, check, element, marked, pause, plainly, sentence, tell, when } from "./common.js";
import { checks } from "./health.js";

const PICTURE_EVERY_S = 0.5;
const HEALTH_EVERY_S = 2;
const STALE_S = 5;
const UNTOUCHED_S = 600; // a page that is left open must not keep a solar device's camera on
const ONCE = { patienceS: 7, tries: 1 }; // just over the 6 s that the device waits for its daemon
const NEVER_RAN = 400;
const HINTS = {
  sharpness: (value) => `Sharpness ${value.toFixed(2)}`,
  exposure: (value) => `Brightness ${Math.round(value / 2.55)}%`,
  leaf_size: (value) => (value ? `Leaf size ${value} px` : "Leaf size"),
};

const cameras = byId("camera");
let status = null; // as last heard, or null while that is not known to hold
let unheard = null; // the check that then stands in its place
let shown = null; // the chosen camera's view
let isFresh = false;
let touched = Date.now();

const isPaused = () => document.hidden || Date.now() - touched > 1000 * UNTOUCHED_S;

/** The next request waits for the last, so a slow phone sees fewer pictures, never old ones. */
async function repeat(work, everyS) {
  for (;;) await Promise.all([pause(everyS), isPaused() ? showPause() : work()]);
}

function showPause() {
  [status, unheard] = [null, check("plain", "Paused", "This page is not checking the device.")];
  byId("resume").hidden = false;
  markStale();
}

function markStale(words) {
  isFresh = false;
  byId("view").classList.add("stale");
  byId("hints").hidden = true;
  tell(byId("view-note"), words);
  showHealth();
}

async function showPicture() {
  byId("resume").hidden = true;
  const camera = cameras.value;
  if (!camera) return;
  const fault = status?.cameras.find(({ name }) => name === camera)?.detail;
  const cause = fault && sentence(fault);
  try {
    const view = await api("live", { camera, held: shown?.id }, ONCE);
    const picture = view.picture && (await marked(view));
    if (camera !== cameras.value || !(picture || shown)) return; // another was chosen meanwhile
    if (picture) {
      byId("view").replaceChildren(picture);
      byId("hints").replaceChildren(...Object.keys(HINTS).map((name) => hint(name, view)));
      shown = view;
    }
    if (view.age_s > STALE_S) {
      const taken = when(Date.now() - 1000 * view.age_s);
      return markStale(`This picture is from ${taken}. ${cause || "Waiting for a new one."}`);
    }
    markFresh();
  } catch (error) {
    if (camera === cameras.value) markStale(`No live picture. ${cause || plainly(error)}`);
  }
}

function markFresh() {
  isFresh = true;
  byId("view").classList.remove("stale");
  byId("hints").hidden = false;
  const notes = [
    shown.reason && `Not assessed: ${shown.reason}.`,
    !shown.logged && "Shown for aiming, not logged.",
  ];
  tell(byId("view-note"), notes.filter(Boolean).join(" "));
  showHealth();
}

function hint(name, view) {
  const { verdict, value, advice } = view.hints[name];
  return check(verdict, HINTS[name](value), advice);
}

async function fetchHealth() {
  try {
    status = await api("status", {}, ONCE);
    offerCameras(status.cameras.map((camera) => camera.name));
  } catch (error) {
    status = null;
    unheard = error.status === NEVER_RAN
      ? check("plain", "This machine watches no camera", "Use Walk to check photos from a phone.")
      : check("bad", plainly(error));
  }
  showHealth();
}

function showHealth() {
  const rows = status ? checks(status, isFresh ? null : cameras.value) : [unheard ?? ""];
  byId("health").replaceChildren(...rows);
  const isRunning = status && status.state !== "stopped";
  byId("set-time").hidden = !isRunning || (status.clock_trusted && agrees(status));
}

function offerCameras(names) {
  const offered = [...cameras.options].map((option) => option.value);
  if (names.length && JSON.stringify(names) !== JSON.stringify(offered)) {
    cameras.replaceChildren(...names.map((value) => element("option", { value }, value)));
    cameras.hidden = names.length < 2;
    forgetPicture();
  }
}

function forgetPicture() {
  shown = null;
  byId("view").replaceChildren();
  markStale("Waiting for a picture.");
}

for (const event of ["click", "keydown", "visibilitychange"]) {
  document.addEventListener(event, () => (touched = Date.now()));
}
cameras.onchange = forgetPicture;
setUpClock(fetchHealth);
repeat(fetchHealth, HEALTH_EVERY_S);
repeat(showPicture, PICTURE_EVERY_S);
