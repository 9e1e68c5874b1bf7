// Marks the pairs of the groups page by keyboard, and saves them as a file for --labels.
"use strict";
const data = document.getElementById("data");
const { texts, labels } = JSON.parse(data.textContent);
const lines = [...document.querySelectorAll("tr[data-pair]")];
const storeKey = `smd-labels-${data.dataset.name}`;
let current = -1;
let unsaved = false;

// One pair may stand in several places, with its rows in either order.
const pairOf = (line) => line.dataset.pair.split(",").sort((a, b) => a - b).join();

function remember(action) {
  try {
    action(localStorage);
  } catch {
    // A browser may keep nothing for a local file. The marks then last until it is closed.
  }
}

function show() {
  for (const line of lines) {
    const label = labels[pairOf(line)];
    if (label === undefined) delete line.dataset.label;
    else if (line.dataset.label !== String(label)) line.dataset.label = label;
  }
  const count = Object.keys(labels).length;
  document.getElementById("count").textContent = `${count} marked${unsaved ? ", not saved" : ""}`;
}

function moveTo(place, scroll = true) {
  lines[current]?.classList.remove("current");
  current = Math.max(0, Math.min(place, lines.length - 1));
  lines[current]?.classList.add("current");
  if (scroll) lines[current]?.scrollIntoView({ block: "center" });
}

function mark(label) {
  if (!lines[current]) return moveTo(0); // Nothing is marked unseen.
  if (label === undefined) delete labels[pairOf(lines[current])];
  else labels[pairOf(lines[current])] = label;
  unsaved = true;
  remember((store) => store.setItem(storeKey, JSON.stringify(labels)));
  show();
  if (label !== undefined) moveTo(current + 1);
}

function save() {
  const quoted = (row) => `"${texts[row].replaceAll('"', '""')}"`;
  const rows = Object.entries(labels).map(
    ([pair, label]) => `${pair.split(",").map(quoted)},${label},${pair}\r\n`,
  );
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufefftext1,text2,label,row,match_row\r\n", ...rows]));
  link.download = "labels.csv";
  link.click();
  unsaved = false;
  show();
}

const actions = {
  y: () => mark(1),
  n: () => mark(0),
  u: () => mark(undefined),
  j: () => moveTo(current + 1),
  k: () => moveTo(current - 1),
  s: save,
};
Object.assign(actions, { 1: actions.y, 0: actions.n, arrowdown: actions.j, arrowup: actions.k });

addEventListener("keydown", (event) => {
  const action = actions[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("click", ({ target }) => {
  const part = target.closest("nav a")?.hash;
  const line = part ? document.querySelector(`${part} tr[data-pair]`) : target.closest("tr[data-pair]");
  if (line) moveTo(lines.indexOf(line), false);
  actions[target.closest("button")?.dataset.key]?.();
});
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());

remember((store) => {
  const kept = JSON.parse(store.getItem(storeKey));
  if (!kept) return;
  for (const pair of Object.keys(labels)) delete labels[pair];
  Object.assign(labels, kept);
});
show();
