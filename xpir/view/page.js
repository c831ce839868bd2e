"use strict";
const [svg, search, counter, details] = ["svg", "input", "output", "pre"].map((tag) => document.querySelector(tag));
const ops = [...svg.querySelectorAll(".op")];
const whole = svg.getBBox();
const view = { x: 0, y: 0, scale: 1 }; // the point at the centre, and pixels to a unit
let found = [];
let position = -1;
let dragged = 0;

function show(changes) {
  Object.assign(view, changes);
  const [width, height] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
  svg.setAttribute("viewBox", [view.x - width / 2, view.y - height / 2, width, height].join(" "));
}

const centre = (box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
const fitting = () => Math.min(1.2, (0.95 * svg.clientWidth) / whole.width, (0.95 * svg.clientHeight) / whole.height);

// The point that lies (dx, dy) pixels from the centre stays where it is.
function zoom(factor, dx = 0, dy = 0) {
  const scale = Math.min(4, Math.max(fitting() / 2, view.scale * factor));
  const shift = 1 / view.scale - 1 / scale;
  show({ x: view.x + dx * shift, y: view.y + dy * shift, scale });
}

function choose(op) {
  svg.querySelectorAll(".chosen").forEach((element) => element.classList.remove("chosen"));
  details.textContent = op ? op.querySelector("title").textContent : "";
  if (op) [op, ...svg.querySelectorAll(`.edge.${op.id}`)].forEach((element) => element.classList.add("chosen"));
}

function step(direction) {
  position = (position + direction + found.length) % found.length;
  counter.value = found.length ? `${position + 1} of ${found.length}` : search.value && "no match";
  choose(found[position]);
  if (found.length) show({ ...centre(found[position].getBBox()), scale: Math.max(view.scale, 1) });
}

search.addEventListener("input", () => {
  const words = search.value.toLowerCase();
  found = ops.filter((op) => op.classList.toggle("found", words !== "" && op.textContent.toLowerCase().includes(words)));
  position = -1;
  step(1);
});
search.addEventListener("keydown", (event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1));
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
});
svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  const middle = centre(svg.getBoundingClientRect());
  zoom(Math.exp(-event.deltaY / 500), event.clientX - middle.x, event.clientY - middle.y);
});
svg.addEventListener("pointerdown", () => (dragged = 0));
svg.addEventListener("pointermove", (event) => {
  if (!event.buttons) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  show({ x: view.x - event.movementX / view.scale, y: view.y - event.movementY / view.scale });
});
svg.addEventListener("click", (event) => dragged < 5 && choose(event.target.closest(".op")));
document.getElementById("larger").addEventListener("click", () => zoom(1.5));
document.getElementById("smaller").addEventListener("click", () => zoom(1 / 1.5));
document.getElementById("fit").addEventListener("click", () => show({ ...centre(whole), scale: fitting() }));
addEventListener("resize", () => show({}));

// A large model opens at its first op, at a size that can be read.
const first = ops.length && ops[0].getBBox();
if (!first || fitting() > 0.6) show({ ...centre(whole), scale: fitting() });
else show({ x: centre(first).x, y: first.y + svg.clientHeight / 2 - 30 });
