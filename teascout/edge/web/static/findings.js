// Logged leaves, and downloads.

import {
  address, api, attempt, byId, element, kind, leafPath, onTap, percent, request, spoken, tell, when,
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
  const reply = await request(path, query, { patienceS: 300, tries: 1 }); // it is written first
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
