// A leaf in its picture, to drag, pinch and tap. Boxes and the view are in the frame's pixels.

import { address, api, byId, element, kind, largerFirst, leafPath, request, spoken } from "./common.js";

const STEP = 2;
const MAX_ZOOM = 8; // beyond the size at which the leaf fills the stage
const SLIP_PX = 8; // a finger moves this far in a tap
const MIN_BOX_PX = 24;

const [stage, sheet] = [byId("stage"), byId("sheet")];
const fingers = new Map();
let picture = null; // its width and height, and the `focus` that "This leaf" fits
let view = null; // the point in the middle of the stage, and the scale
let missed = null; // the box that is being drawn
let slipped = 0;

/** A picture that is ready to show, or null if the device has not kept it.
 *  An image element alone could not tell that from a lost connection. */
export async function fetched(leaf, name) {
  const path = `${leafPath(leaf)}/${name}.jpg`;
  try {
    await request(path);
    const image = element("img", { src: address(path), alt: "The leaf", draggable: false });
    return await image.decode().then(() => image, () => null);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** Whether it has a picture. `pick` gets a leaf that is tapped, or one with a `missed` box. */
export async function showLeaf(leaf, pick) {
  const [frame, { leaves }] = await Promise.all([
    fetched(leaf, "frame"),
    api(`${leafPath(leaf)}/neighbours`),
  ]);
  const image = frame ?? (await fetched(leaf, "crop"));
  if (!image) return false;
  const [width, height] = frame ? [leaf.width, leaf.height] : [image.width, image.height];
  const all = [0, 0, width, height];
  missed = leaf.missed;
  picture = { width, height, all, focus: frame ? (missed ?? leaf.box) : all };
  leaves.sort(largerFirst);
  const boxes = leaves.map((other) => boxOf(other, !missed && other.id === leaf.id, pick));
  sheet.replaceChildren(image, ...(frame ? boxes : []), ...(missed ? [draft()] : []));
  sheet.onclick = (event) => {
    if (!frame || event.target !== sheet) return;
    const { id, time, section, camera, source } = leaf;
    pick({ id, time, section, camera, source, width, height, missed: boxAround(pointOf(event)) });
  };
  stage.hidden = false;
  if (!missed) fit(picture.focus);
  return true;
}

const within = (value, least, most) => Math.max(least, Math.min(most, value));

function boxOf(leaf, chosen, pick) {
  const label = leaf.corrected ?? leaf.label;
  const box = element("div", { className: `box ${chosen ? "chosen" : kind(label)}` });
  box.dataset.id = leaf.id;
  box.onclick = (event) => (chosen ? zoom(STEP, pointOf(event)) : pick(leaf));
  if (leaf.corrected) box.append(element("span", {}, `✓ ${spoken(label)}`));
  return placed(box, leaf.box);
}

function draft() {
  const corner = element("div", { id: "corner" });
  return placed(element("div", { id: "missed", className: "box chosen" }, corner), missed);
}

function placed(node, [x1, y1, x2, y2]) {
  const [left, width] = [x1, x2 - x1].map((px) => `${(100 * px) / picture.width}%`);
  const [top, height] = [y1, y2 - y1].map((px) => `${(100 * px) / picture.height}%`);
  Object.assign(node.style, { left, top, width, height });
  return node;
}

function boxAround([x, y]) {
  const { width, height } = picture;
  const wanted = (0.15 * stage.clientWidth) / view.scale;
  const half = within(wanted, MIN_BOX_PX, Math.min(width, height) / 2);
  [x, y] = [within(x, half, width - half), within(y, half, height - half)];
  return [x - half, y - half, x + half, y + half].map(Math.round);
}

/** Move the missed leaf's box, or only its far corner. */
function reshape(dx, dy, corner) {
  for (const [axis, shift, side] of [[0, dx, picture.width], [1, dy, picture.height]]) {
    const [near, far] = [missed[axis], missed[axis + 2]];
    const moved = within(shift, corner ? near + MIN_BOX_PX - far : -near, side - far);
    if (!corner) missed[axis] += moved;
    missed[axis + 2] += moved;
  }
  placed(byId("missed"), missed);
}

function pointOf({ clientX, clientY }) {
  const { left, top } = sheet.getBoundingClientRect();
  return [(clientX - left) / view.scale, (clientY - top) / view.scale];
}

const scaleFor = ([x1, y1, x2, y2]) =>
  Math.min((stage.clientWidth - 8) / (x2 - x1), (stage.clientHeight - 8) / (y2 - y1));

function fit(box) {
  const [x1, y1, x2, y2] = box;
  lookAt((x1 + x2) / 2, (y1 + y2) / 2, scaleFor(box), box);
}

/** The point stays where it is on the screen. */
function zoom(factor, [x, y] = [view.x, view.y]) {
  const most = MAX_ZOOM * scaleFor(picture.focus);
  const scale = within(view.scale * factor, scaleFor(picture.all), most);
  const shrink = view.scale / scale;
  lookAt(x + (view.x - x) * shrink, y + (view.y - y) * shrink, scale);
}

function lookAt(x, y, scale, fitted) {
  const inside = (middle, side, room) => {
    const half = Math.min(side, (room - 8) / scale) / 2;
    return within(middle, half, side - half);
  };
  const { clientWidth, clientHeight } = stage;
  x = inside(x, picture.width, clientWidth);
  y = inside(y, picture.height, clientHeight);
  view = { x, y, scale, fitted };
  Object.assign(sheet.style, {
    left: `${clientWidth / 2 - x * scale}px`,
    top: `${clientHeight / 2 - y * scale}px`,
    width: `${picture.width * scale}px`,
    height: `${picture.height * scale}px`,
  });
  stage.classList.toggle("whole", scale < scaleFor(picture.focus) || fitted === picture.all);
  byId("context").textContent = isOnLeaf() ? "Whole photo" : "This leaf";
}

const isOnLeaf = () => view.fitted === picture.focus && picture.focus !== picture.all;

function drag(event) {
  const finger = fingers.get(event.pointerId);
  if (!finger) return;
  const [dx, dy] = [event.clientX - finger.clientX, event.clientY - finger.clientY];
  const other = [...fingers.values()].find((one) => one !== finger);
  const span = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY);
  slipped += other ? Infinity : Math.hypot(dx, dy);
  if (slipped < SLIP_PX) return;
  if (other) zoom(span(event) / span(finger) || 1, pointOf(other));
  else if (finger.holds) reshape(dx / view.scale, dy / view.scale, finger.holds.id === "corner");
  else lookAt(view.x - dx / view.scale, view.y - dy / view.scale, view.scale);
  Object.assign(finger, { clientX: event.clientX, clientY: event.clientY });
}

stage.onpointerdown = ({ pointerId, clientX, clientY, target }) => {
  if (!fingers.size) slipped = 0;
  fingers.set(pointerId, { clientX, clientY, holds: target.closest("#corner, #missed") });
};
addEventListener("pointermove", drag);
for (const end of ["pointerup", "pointercancel"]) {
  addEventListener(end, ({ pointerId }) => fingers.delete(pointerId));
}
stage.addEventListener("click", (event) => slipped >= SLIP_PX && event.stopPropagation(), true);
stage.onwheel = (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, pointOf(event));
};
byId("zoom").onclick = () => zoom(STEP);
byId("context").onclick = () => fit(isOnLeaf() ? picture.all : picture.focus);
new ResizeObserver(() => {
  if (!view || stage.hidden) return;
  if (view.fitted) fit(view.fitted);
  else lookAt(view.x, view.y, view.scale);
}).observe(stage);
