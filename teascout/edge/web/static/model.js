// Learning, installing and rolling back. The device does the work, so any phone can follow it.

import {
  agreed, api, attempt, byId, check, chosenFiles, element, pause, percent, plainly, send, sentence,
} from "./common.js";

const BUSY_EVERY_S = 1;
const IDLE_EVERY_S = 3;
const DOING = { learn: "Learning", install: "Installing", rollback: "Rolling back" };
const FAILED = { learn: "Nothing was learnt", install: "Not installed", rollback: "Not rolled back" };
const STANDINGS = {
  active: ["good", "In use"],
  earlier: ["plain", "Earlier"],
  "rolled back": ["plain", "Rolled back"],
  damaged: ["bad", "Damaged"],
};

let store; // as the device last listed it
let shownJob; // as JSON
let sending = false;

async function showModels() {
  store = await api("models", {}, { patienceS: 60 });
  const rows = store.models.map(({ standing, id, detail }) => {
    const [verdict, words] = STANDINGS[standing];
    // A sound model's detail begins with its precisions, and a withdrawn one's ends with its file.
    const about = detail.replace(/^[\w/]+: |; kept as .*/g, "").replaceAll("_", " ");
    return check(verdict, `${words}: ${id}`, sentence(about));
  });
  byId("models").replaceChildren(...rows);
  byId("pinned").hidden = !store.pinned;
  byId("roll-back").hidden = !store.installed;
}

function* told(job) {
  const note = (style, words) => element("p", { className: `note ${style}` }, words);
  if (job.state === "working") {
    yield note("busy", `${DOING[job.kind]}… ${job.step ? sentence(job.step) : ""}`);
  } else if (job.state === "failed") {
    yield note("bad", sentence(`${FAILED[job.kind]}: ${job.summary}`));
  } else {
    yield note((job.outcome ?? "installed") === "installed" ? "good" : "", sentence(job.summary));
    const lines = { good: job.better, fair: job.worse, plain: job.notes };
    const rows = Object.entries(lines).flatMap(([verdict, each = []]) =>
      each.map((words) => check(verdict, "", words)),
    );
    yield element("ul", { className: "checks" }, ...rows);
  }
}

function show(job) {
  byId("job").replaceChildren(...(job ? told(job) : []));
  for (const buttons of document.querySelectorAll(".changes")) {
    buttons.disabled = job?.state === "working";
  }
}

/** The list is slow to make, so it is fetched only when a job has ended. */
async function follow() {
  try {
    const { job } = await api("models/job", {}, { tries: 1 });
    if (sending || JSON.stringify(job) === shownJob) return;
    if (job?.state !== "working" || !store) await showModels();
    if (sending) return;
    show(job);
    shownJob = JSON.stringify(job);
  } catch (error) {
    if (!sending) byId("job").replaceChildren(element("p", { className: "note bad" }, plainly(error)));
    shownJob = undefined;
  }
}

/** Even if the reply is lost the job may have begun, which `follow` then finds. */
async function start(kind, ask) {
  sending = true;
  show({ kind, state: "working" });
  await attempt(ask, () => start(kind, ask));
  [sending, shownJob] = [false, undefined];
}

byId("learn").onclick = () => start("learn", () => send("POST", "models/learn"));
byId("roll-back").onclick = async () => {
  const active = store.installed;
  const earlier = store.models[1]; // if it is damaged, the device says so and changes nothing
  if (await agreed(`Stop using ${active}, and go back to ${earlier.id}?`)) {
    start("rollback", () => send("POST", "models/rollback", { active }));
  }
};
chosenFiles(byId("bundle"), ([body]) =>
  start("install", () => {
    const onProgress = (share) =>
      show({ kind: "install", state: "working", step: `sent ${percent(share)}` });
    return api("models/install", {}, { method: "POST", body, onProgress, patienceS: 30 });
  }),
);
for (;;) {
  if (!document.hidden) await follow();
  await pause(document.querySelector(".changes").disabled ? BUSY_EVERY_S : IDLE_EVERY_S);
}
