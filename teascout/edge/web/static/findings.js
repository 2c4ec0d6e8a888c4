// Logged leaves, downloads, and a look at one photo.

import {
  address, api, attempt, byId, count, element, kind, leafPath, marked, onTap, percent, request,
  spoken, tell, when,
} from "./common.js";
import { filters, setUpFilters } from "./filters.js";

const markKey = `archive ${byId("archives").dataset.site}`;
let next = null;
let asked = 0;

async function showLeaves(after) {
  const { since, until } = filters();
  byId("report").href = address("report.html", { since, until });
  const turn = ++asked;
  if (!after) byId("leaves").replaceChildren();
  byId("more").hidden = byId("none").hidden = true;
  const page = await api("leaves", { ...filters(), after });
  if (turn !== asked) return; // the filter has changed since
  byId("leaves").append(...page.leaves.map(card));
  next = page.next;
  byId("more").hidden = !next;
  byId("none").hidden = byId("leaves").children.length > 0;
}

function card(leaf) {
  const label = leaf.corrected ?? leaf.label;
  const origin = leaf.camera || leaf.source.split(/[\\/]/).pop();
  const image = element("img", { loading: "lazy", alt: "No picture" });
  if (leaf.crop) image.src = `/api/${leafPath(leaf)}/crop.jpg`;
  const link = element(
    "a",
    { href: `/review?${new URLSearchParams({ leaf: leaf.id })}`, className: kind(label) },
    image,
    element("b", {}, caption(leaf)),
    element("span", { className: "small" }, when(leaf.time) + (leaf.clock_trusted ? "" : " ?")),
    element("span", { className: "small", title: leaf.source }, origin),
  );
  return element("li", {}, link);
}

function caption(leaf) {
  if (leaf.corrected) return `${spoken(leaf.corrected)} (reviewed)`;
  return leaf.reason ? `? ${leaf.reason}` : `${spoken(leaf.label)} ${percent(leaf.confidence)}`;
}

async function download(path, query) {
  const reply = await request(path, query);
  const [, name] = reply.headers.get("Content-Disposition").match(/filename=(.+)/);
  const href = URL.createObjectURL(await reply.blob());
  const link = byId("save-again"); // for when the phone asks where to save, and is dismissed
  URL.revokeObjectURL(link.href);
  Object.assign(link, { href, download: name, hidden: false }).click();
  return reply.headers;
}

/** The mark moves on only once the whole archive has arrived. */
async function saveArchive(mark) {
  tell(byId("archive-note"), "Packing…");
  let words;
  try {
    const headers = await download("archive.zip", { mark });
    localStorage.setItem(markKey, headers.get("Teascout-Mark"));
    const more = headers.get("Teascout-More") === "true";
    words = `Downloaded ${headers.get("Teascout-Contents")}. ` +
      (more ? "There is more: tap What is new." : "That is all.");
  } finally {
    tell(byId("archive-note"), words);
  }
}

async function checkPhoto(photo) {
  const limit = Number(byId("photo").dataset.maxBytes);
  byId("upload").hidden = true;
  if (photo.size > limit) throw new Error(`That file is over the limit of ${limit / 1e6} MB.`);
  byId("upload-name").textContent = photo.name;
  byId("upload-view").replaceChildren();
  tell(byId("upload-note"), "Looking…");
  byId("upload").hidden = false;
  byId("photo").disabled = true;
  try {
    const result = await api("scan", { name: photo.name }, { method: "POST", body: photo });
    byId("upload-view").replaceChildren(await marked(result));
    tell(byId("upload-note"), `${summary(result)}. The photo is not logged.`);
  } catch (error) {
    byId("upload").hidden = true;
    throw error;
  } finally {
    byId("photo").disabled = false;
  }
}

function summary({ assessed, reason, leaves }) {
  if (!assessed) return `Not assessed: ${reason}`;
  if (!leaves.length) return "No leaves found; move closer";
  const labels = leaves.map((leaf) => leaf.label);
  const each = [...new Set(labels)].map(
    (label) => `${labels.filter((other) => other === label).length} ${spoken(label)}`,
  );
  return `${count(leaves.length, "leaf", "leaves")}: ${each.join(", ")}`;
}

byId("photo").addEventListener("change", ({ target }) => {
  const [photo] = target.files;
  target.value = ""; // so that the same photo can be chosen again
  if (photo) attempt(() => checkPhoto(photo));
});
for (const button of byId("lists").children) {
  onTap(button, () => {
    const { label, since, until } = filters();
    return download(button.dataset.path, { label, since, until });
  });
}
onTap(byId("archive-new"), () => saveArchive(localStorage.getItem(markKey)));
onTap(byId("archive-all"), () => saveArchive());
onTap(byId("more"), () => showLeaves(next));
attempt(async () => {
  await setUpFilters(showLeaves, "uncertain", "not a leaf");
  await showLeaves();
});
