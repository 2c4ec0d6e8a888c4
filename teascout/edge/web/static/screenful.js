// Several similar leaves at once. All are on the screen, so that none is answered for unseen.

import { byId, element } from "./common.js";
import { fetched } from "./viewer.js";

const [MIN_WIDTH_PX, MIN_HEIGHT_PX, MAX_ACROSS] = [105, 140, 4];

const grid = byId("screenful");
let tiles = new Map();

const across = (times) => Math.max(2, Math.min(MAX_ACROSS, Math.floor(times)));

const columns = () => across(byId("leaf").clientWidth / MIN_WIDTH_PX);

/** How many leaves this screen has room for. */
export const room = () => columns() * across(byId("leaf").clientHeight / MIN_HEIGHT_PX);

/** `changed` runs when one is left out, or put back. */
export async function showScreenful(leaves, changed) {
  const crops = await Promise.all(leaves.map((leaf) => fetched(leaf, "crop")));
  tiles = new Map();
  for (const [index, leaf] of leaves.entries()) {
    if (!crops[index]) continue;
    const tile = element("button", { ariaPressed: "true" }, crops[index]);
    tile.dataset.id = leaf.id;
    tile.onclick = () => {
      tile.ariaPressed = String(tile.ariaPressed === "false");
      changed();
    };
    tiles.set(leaf, tile);
  }
  grid.style.setProperty("--columns", Math.min(columns(), tiles.size));
  grid.replaceChildren(...tiles.values());
  grid.hidden = false;
}

/** The leaves that are not left out. */
export const ticked = () =>
  [...tiles].filter(([, tile]) => tile.ariaPressed === "true").map(([leaf]) => leaf);
