// What the pages share. Text from the log enters a page only as text nodes, through `element`.

const PATIENCE_S = 8;
const MAX_BYTES = Number(document.body.dataset.maxBytes);
const NO_ANSWER = "The device does not answer. Is this phone still on its Wi-Fi?";

/** An error in words for a person. `status` is the reply's, or 0 if none came. */
export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status >= 500;
  }
}

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Put words in a node, or hide it if there are none. */
export function tell(node, words) {
  node.textContent = words ?? "";
  node.hidden = !words;
}

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `/api/${path}?${new URLSearchParams(given)}`;
}

/** One exchange, or null if the device is silent for `patienceS`. A slow transfer may take longer,
 *  which is why this is no `fetch`: that tells nothing of an upload's progress. */
function exchange(url, { method, body, patienceS, onProgress }) {
  return new Promise((done) => {
    const call = Object.assign(new XMLHttpRequest(), { responseType: "blob" });
    let timer;
    const wait = () => {
      clearTimeout(timer);
      timer = setTimeout(() => call.abort(), 1000 * patienceS);
    };
    call.onprogress = wait;
    call.upload.onprogress = ({ loaded, total }) => {
      wait();
      onProgress?.(loaded / total);
    };
    call.onloadend = () => {
      clearTimeout(timer);
      if (!call.status) return done(null);
      const lines = call.getAllResponseHeaders().matchAll(/^(.+?): (.*)$/gm);
      const headers = [...lines].map((line) => line.slice(1));
      done(new Response(call.response, { status: call.status, headers }));
    };
    call.open(method, url);
    call.send(body);
    wait();
  });
}

/** The reply, whole, or a `Refusal`. A change is tried once unless the caller knows that repeating
 *  it is safe, since the device may have made it before its reply was lost. */
export async function request(path, query, options = {}) {
  const { method = "GET", tries = method === "GET" ? 3 : 1 } = options;
  const how = { patienceS: PATIENCE_S, ...options, method };
  if (options.body?.size > MAX_BYTES) {
    throw new Refusal(`${options.body.name} is over the limit of ${MAX_BYTES / 1e6} MB.`, 413);
  }
  for (let tried = 1; ; tried++) {
    const reply = await exchange(address(path, query), how);
    if (reply?.ok) return reply;
    if (reply) {
      const { error } = await reply.json().catch(() => ({ error: "the device could not do that" }));
      throw new Refusal(sentence(error), reply.status);
    }
    if (tried >= tries) throw new Refusal(NO_ANSWER, 0);
    await pause(tried / 2);
  }
}

export const api = async (...how) => (await request(...how)).json();

export const send = (method, path, body, options) =>
  api(path, {}, { method, body: body && JSON.stringify(body), ...options });

/** What to tell a person of an error. The browser's own words are for the console. */
export function plainly(error) {
  if (error instanceof Refusal) return error.message;
  reportError(error);
  return "Something went wrong on this page. Reload it.";
}

/** Do something that the user asked for; whether it worked. If not, the page says why, and offers
 *  `again` when the cause may pass. */
export async function attempt(work, again = () => attempt(work)) {
  byId("fault").hidden = true;
  try {
    await work();
    return true;
  } catch (error) {
    byId("fault-words").textContent = plainly(error);
    Object.assign(byId("retry"), { hidden: !error.passing, onclick: () => again() });
    byId("fault").hidden = false;
    return false;
  }
}

export function onTap(button, work) {
  button.addEventListener("click", async () => {
    button.disabled = true;
    await attempt(work);
    button.disabled = false;
  });
}

/** Calls `work` with the files that are picked. The same ones can then be picked again. */
export function chosenFiles(input, work) {
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) work(files);
  });
}

/** Whether the user answers yes. */
export function agreed(question) {
  const dialog = byId("asking");
  byId("question").textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((done) => (dialog.onclose = () => done(dialog.returnValue === "yes")));
}

/** A row of a `.checks` list. The verdict is good, fair, bad or plain. */
export const check = (verdict, title, detail = "") =>
  element("li", { className: verdict }, element("b", { className: "sentence" }, title), detail);

export const pause = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));

export const sentence = (words) =>
  words
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/([^.?])$/u, "$1.");

/** A name that no other phone will pick. `crypto.randomUUID` is missing on a plain HTTP page. */
export const randomId = () =>
  crypto.getRandomValues(new BigUint64Array(1))[0].toString(16).padStart(16, "0");

export const spoken = (label) => label.replaceAll("_", " ");

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;

export const when = (time) =>
  new Date(time).toLocaleString([], {
    day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
  });

export const leafPath = (leaf) => `leaves/${encodeURIComponent(leaf.id)}`;

const area = ({ box: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);

export const largerFirst = (leaf, other) => area(other) - area(leaf);

/** The style of a label; a leaf that is not yet named has none. */
export function kind(label) {
  if (!label || label === "uncertain" || label === "not a leaf") return "unsure";
  return ["healthy", "damaged"].find((name) => name === label.toLowerCase()) ?? "sick";
}

/** A picture with a box on each leaf, once it is ready to show. Boxes are in the frame's pixels. */
export async function marked({ picture, width, height, leaves }) {
  const image = element("img", { src: picture, alt: count(leaves.length, "leaf", "leaves") });
  const boxes = leaves.map((leaf) => {
    const [x1, y1, x2, y2] = leaf.box;
    const box = element("div", { className: `box ${leaf.style ?? kind(leaf.label)}` });
    box.classList.toggle("right", x1 > 0.65 * width); // so that its tag stays in the picture
    box.classList.toggle("top", y1 < 0.08 * height);
    Object.assign(box.style, {
      left: `${(100 * x1) / width}%`,
      top: `${(100 * y1) / height}%`,
      width: `${(100 * (x2 - x1)) / width}%`,
      height: `${(100 * (y2 - y1)) / height}%`,
    });
    // Only a disease or damage is spelt out: on a phone, more words would hide the leaves.
    const tag = leaf.label && ({ healthy: "✓", unsure: "?" }[kind(leaf.label)] ?? spoken(leaf.label));
    if (tag) box.append(element("span", {}, tag));
    return box;
  });
  await image.decode();
  return element("div", { className: "marked" }, image, ...boxes);
}
