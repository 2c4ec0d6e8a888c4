// Archives for the office, and lists of the leaves that match the filter.

import { byId, count, element, onTap, request, tell } from "./common.js";
import { filters } from "./filters.js";

const PATIENCE_S = 600; // the device writes a file whole before it sends a byte

const markKey = `archive ${byId("archives").dataset.site}`;
const offerKey = `${markKey} offered`;
let held = ""; // the last file; a browser may read it until it is saved

async function download(path, query, note) {
  tell(note, "The device is writing the file…");
  const reply = await request(path, query, { patienceS: PATIENCE_S }).finally(() => tell(note));
  const [, name] = reply.headers.get("Content-Disposition").match(/filename=(.+)/);
  URL.revokeObjectURL(held);
  held = URL.createObjectURL(await reply.blob());
  element("a", { href: held, download: name }).click();
  return (header) => reply.headers.get(`Teascout-${header}`);
}

/** A page is not told whether a download was saved or dismissed, so only the user moves the mark. */
async function saveArchive(mark) {
  const header = await download("archive.zip", { mark }, byId("archive-note"));
  const offer = { mark: header("Mark"), more: header("More") === "true", words: header("Contents") };
  localStorage.setItem(offerKey, JSON.stringify(offer));
  showOffer();
}

function showOffer() {
  const offer = JSON.parse(localStorage.getItem(offerKey));
  if (!offer) return;
  const rest = offer.more ? "more records follow" : "they are left out of the next";
  tell(byId("archive-note"), `The archive has ${offer.words}. Once you say that it is saved, ${rest}.`);
  byId("archive-safe").hidden = false;
  byId("archive-safe").onclick = () => {
    localStorage.setItem(markKey, offer.mark);
    localStorage.removeItem(offerKey);
    byId("archive-safe").hidden = true;
    tell(byId("archive-note"), offer.more ? "There is more: tap What is new." : "That is all.");
  };
}

async function saveList(format) {
  const header = await download(`leaves.${format}`, filters(), byId("list-note"));
  const [leaves, unplaced] = ["Leaves", "Unplaced"].map((name) => Number(header(name)));
  const left = ["kml", "gpx"].includes(format) ? unplaced : 0;
  let words = `The file has ${count(leaves - left, "leaf", "leaves")}.`;
  if (left) words += ` Left out, with no position: ${left}.`;
  else if (unplaced && format === "geojson") words += ` On no map, with no position: ${unplaced}.`;
  tell(byId("list-note"), words);
}

for (const button of byId("lists").children) onTap(button, () => saveList(button.value));
onTap(byId("archive-new"), () => saveArchive(localStorage.getItem(markKey)));
onTap(byId("archive-all"), () => saveArchive());
showOffer();
