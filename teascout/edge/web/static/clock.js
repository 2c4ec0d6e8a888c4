// The button that gives the device this phone's time. It shows that time, so a wrong one is seen.

import { byId, onTap, send } from "./common.js";

const SLACK_S = 60;
const button = byId("set-time");

export const fullTime = (seconds) =>
  new Date(1000 * seconds).toLocaleString([], {
    dateStyle: "medium", timeStyle: "short", hourCycle: "h23",
  });

export const agrees = (clock) => Math.abs(clock.now_s - Date.now() / 1000) < SLACK_S;

function nameTheTime() {
  button.textContent = `Set the time to ${fullTime(Date.now() / 1000)}`;
}

/** `done` is given the device's clock, once that is set. */
export function setUpClock(done) {
  nameTheTime();
  setInterval(nameTheTime, 1000);
  onTap(button, async () => {
    await done(await send("POST", "time", { time_s: Date.now() / 1000 }, { patienceS: 20 }));
  });
}
