// The logged leaves that match the filter, and the reader's place among them.

import {
  address, api, attempt, byId, count, element, kind, leafPath, onTap, percent, spoken, when,
} from "./common.js";
import "./downloads.js";
import { filters, offerShortcut, setUpFilters } from "./filters.js";

const [PAGE, MAX_PAGE] = [60, 500];
const SEARCH = { patienceS: 60, tries: 2 }; // a rare leaf may be sought through the whole log

const list = byId("leaves");
let next = null;
let turn = 0; // rises when the filter changes, so that a late reply is dropped

async function showLeaves(place) {
  const { since, until } = filters();
  byId("report").href = address("report.html", { since, until });
  list.replaceChildren();
  byId("count").textContent = "";
  byId("more").hidden = byId("none").hidden = true;
  next = null;
  const mine = ++turn;
  do await showMore(Math.min(MAX_PAGE, PAGE + (place?.index ?? 0) - list.children.length));
  while (mine === turn && next && list.children.length <= place?.index);
  if (place) returnTo(place);
  const found = await api("count", filters(), SEARCH);
  if (mine !== turn) return;
  byId("count").textContent = (found.more ? "Over " : "") + count(found.count, "leaf", "leaves");
}

async function showMore(limit = PAGE) {
  const mine = turn;
  const page = await api("leaves", { ...filters(), after: next, limit }, SEARCH);
  if (mine !== turn) return;
  list.append(...page.leaves.map(card));
  next = page.next;
  byId("more").hidden = !next;
  byId("none").hidden = list.children.length > 0;
}

function card(leaf) {
  const label = leaf.corrected ?? leaf.label;
  const origin = leaf.section || leaf.camera || leaf.source.split(/[\\/]/).pop();
  const image = element("img", { loading: "lazy", alt: "No picture" });
  if (leaf.crop) image.src = address(`${leafPath(leaf)}/crop.jpg`);
  const link = element(
    "a",
    { href: `/review?${new URLSearchParams({ leaf: leaf.id })}`, className: kind(label) },
    image,
    element("b", {}, caption(leaf)),
    element("span", { className: "small" }, when(leaf.time) + (leaf.clock_trusted ? "" : " ?")),
    element("span", { className: "small", title: leaf.source }, origin),
  );
  return element("li", { id: leaf.id, onclick: (event) => keepPlace(event.currentTarget) }, link);
}

function caption(leaf) {
  if (leaf.corrected) return `${spoken(leaf.corrected)} (reviewed)`;
  return leaf.reason ? `? ${leaf.reason}` : `${spoken(leaf.label)} ${percent(leaf.confidence)}`;
}

function keepPlace(item) {
  const { top } = item.getBoundingClientRect();
  history.replaceState({ id: item.id, index: [...list.children].indexOf(item), top }, "");
}

/** New leaves may have come above it, and a review may have taken it out of the list. */
function returnTo({ id, index, top }) {
  const item = byId(id) ?? list.children[index] ?? list.lastChild;
  if (item) scrollBy(0, item.getBoundingClientRect().top - top);
}

function monday() {
  const day = new Date();
  day.setDate(day.getDate() - ((day.getDay() + 6) % 7));
  return day.toLocaleDateString("sv"); // year first, as a date field holds it
}

history.scrollRestoration = "manual";
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
onTap(byId("more"), showMore);
attempt(async () => {
  await setUpFilters(showLeaves, "uncertain", "not a leaf");
  offerShortcut(byId("this-week"), { from: monday(), to: "" });
  offerShortcut(byId("doubts"), { reason: "unfamiliar,ambiguous" });
  await attempt(() => showLeaves(history.state));
});
