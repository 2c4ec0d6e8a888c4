// The device's status, as a list of checks. Nothing is green unless it is known to work now.

import { agrees, fullTime } from "./clock.js";
import { check, count, sentence, when } from "./common.js";

const QUIET_S = 5; // the camera loop turns at least once a second

/** `waitingFor` names the camera whose picture has stopped, which the daemon learns only later. */
export function* checks(status, waitingFor) {
  const problems = status.plain.problems;
  yield* problems.map((problem) => check("bad", problem));
  if (["stopped", "silent"].includes(status.state)) return;
  if (status.quiet_s > QUIET_S) {
    const since = `It has looked at nothing for ${Math.round(status.quiet_s)} s.`;
    return yield check("bad", "The camera program does not respond", since);
  }
  const cameras = status.cameras.filter((camera) => !camera.detail);
  const isLate = (camera) => camera.name === waitingFor || camera.state === "connecting";
  if (status.state === "starting") yield check("fair", "Starting", "It is testing its model.");
  else if (status.quiet_s === null) yield check("fair", "The camera program cannot be reached");
  else if (!problems.length && !cameras.some(isLate)) yield working(status);
  yield* cameras.map((camera) => cameraCheck(camera, isLate(camera) || status.quiet_s === null));
  yield clockCheck(status);
  if (status.keeping_pictures) yield check("good", `${(status.free_bytes / 1e9).toFixed(1)} GB free`);
  if (status.celsius !== null) {
    const heat = `${Math.round(status.celsius)} °C`;
    yield status.hot ? check("fair", heat, "Hot, so it works slowly. Shade it.") : check("good", heat);
  }
  if (status.model) {
    const notes = status.plain.notes.map(sentence);
    const detail = [`${status.model} on ${status.backend}.`, ...notes].join(" ");
    yield check(notes.length ? "fair" : "good", "Model", detail);
  }
}

function working({ wakes_s }) {
  if (!wakes_s) return check("good", "Working");
  return check("good", "Resting between bursts", `The next is at ${when(1000 * wakes_s)}.`);
}

function cameraCheck(camera, isLate) {
  const lost = Object.values(camera.not_assessed).reduce((sum, number) => sum + number, 0);
  const words = [
    isLate && "No new picture.",
    `${count(camera.leaves, "leaf", "leaves")} logged.`,
    lost && `${lost} of ${camera.frames} pictures were unusable.`,
    `Position: ${camera.position}.`,
  ];
  const verdict = isLate || 2 * lost > camera.frames ? "fair" : "good";
  return check(verdict, `Camera ${camera.name}`, words.filter(Boolean).join(" "));
}

function clockCheck(status) {
  const time = fullTime(status.now_s);
  if (!status.clock_trusted) return check("fair", "The clock is not set", `It guesses ${time}.`);
  if (!agrees(status)) return check("fair", "The clock differs from this phone's", `It says ${time}.`);
  return check("good", "The clock is set", time);
}
