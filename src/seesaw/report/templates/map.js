const byId = (name) => document.getElementById(name);
const canvas = byId("map"), pen = canvas.getContext("2d"), tip = byId("tip");
const SIDE = 1e5, MOST_ROUND = 8000, MOST_NAMED = 60, MOST_RINGED = 2000;
const groups = colours.map(() => []);
codes.forEach((code, node) => groups[code].push(node));
let view = { x: SIDE / 2, y: SIDE / 2, zoom: 1 }, matches = [], isWaiting = false, grip = null;

const scale = () => view.zoom * Math.min(canvas.clientWidth, canvas.clientHeight) / SIDE;

function paint() {
  isWaiting = false;
  const width = canvas.clientWidth, height = canvas.clientHeight, k = scale();
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const left = (node) => (x[node] - view.x) * k + width / 2;
  const top = (node) => (y[node] - view.y) * k + height / 2;
  const isSeen = (node) => left(node) >= 0 && left(node) <= width && top(node) >= 0 && top(node) <= height;
  const seen = groups.map((nodes) => nodes.filter(isSeen)), all = seen.flat();
  const radius = Math.min(Math.max(150 / Math.sqrt(all.length), 0.8), 6);
  const ring = (node, size) => { pen.beginPath(); pen.arc(left(node), top(node), size, 0, 7); };
  pen.globalAlpha = 0.8;
  for (let code = seen.length - 1; code >= 0; code--) {
    pen.fillStyle = colours[code];
    for (const node of seen[code]) {
      // Squares are far quicker to draw, and at that size they look the same.
      if (all.length > MOST_ROUND) pen.fillRect(left(node) - radius, top(node) - radius, 2 * radius, 2 * radius);
      else { ring(node, radius); pen.fill(); }
    }
  }
  pen.globalAlpha = 1;
  const ringed = matches.filter(isSeen).slice(0, MOST_RINGED);
  for (const node of ringed) { ring(node, radius + 3); pen.stroke(); }
  pen.fillStyle = "#1c2430";
  pen.font = "12px system-ui, sans-serif";
  for (const node of [all, ringed].find((nodes) => nodes.length <= MOST_NAMED) ?? [])
    pen.fillText(ids[node].slice(0, 40), left(node) + radius + 5, top(node) + 4);
}

function show(change) {
  Object.assign(view, change);
  if (!isWaiting) requestAnimationFrame(paint);
  isWaiting = true;
}

const placeOf = (event) => [
  view.x + (event.offsetX - canvas.clientWidth / 2) / scale(),
  view.y + (event.offsetY - canvas.clientHeight / 2) / scale(),
];

function zoom(factor, [atX, atY] = [view.x, view.y]) {
  const next = Math.min(Math.max(view.zoom * factor, 0.5), 2000), kept = view.zoom / next;
  show({ zoom: next, x: atX + (view.x - atX) * kept, y: atY + (view.y - atY) * kept });
}

function hover(event) {
  const [atX, atY] = placeOf(event);
  let nearest = -1, least = (12 / scale()) ** 2;
  for (let node = 0; node < ids.length; node++) {
    const square = (x[node] - atX) ** 2 + (y[node] - atY) ** 2;
    if (square < least) [nearest, least] = [node, square];
  }
  tip.hidden = nearest < 0;
  if (tip.hidden) return;
  tip.textContent = ids[nearest] + (values[nearest] && ` (${values[nearest]})`);
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth)}px`;
  tip.style.top = `${event.clientY - tip.offsetHeight - 6}px`;
}

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.25 : 0.8, placeOf(event));
}, { passive: false });
canvas.onpointerdown = (event) => { grip = placeOf(event); canvas.setPointerCapture(event.pointerId); hover(event); };
canvas.onpointerup = canvas.onpointercancel = () => { grip = null; };
canvas.onpointermove = (event) => {
  if (!grip) return hover(event);
  const [atX, atY] = placeOf(event);
  tip.hidden = true;
  show({ x: view.x + grip[0] - atX, y: view.y + grip[1] - atY });
};
byId("in").onclick = () => zoom(2);
byId("out").onclick = () => zoom(0.5);
byId("reset").onclick = () => show({ x: SIDE / 2, y: SIDE / 2, zoom: 1 });
byId("search").oninput = (event) => {
  const text = event.target.value.trim().toLowerCase();
  const where = (test) => [...ids.keys()].filter((node) => text && test(node));
  matches = where((node) => ids[node].toLowerCase() === text);
  if (!matches.length)
    matches = where((node) => ids[node].toLowerCase().includes(text) || values[node].toLowerCase() === text);
  byId("found").textContent = text && `${matches.length.toLocaleString("en")} found`;
  show(matches.length === 1 ? { x: x[matches[0]], y: y[matches[0]], zoom: Math.max(view.zoom, 4) } : {});
};
new ResizeObserver(() => show({})).observe(canvas);
