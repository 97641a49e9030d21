// A service worker that lets Scout open with no connection. It never keeps a risk or a diagnosis.
const KEPT = ["/scout", ...["style.css", "icon.svg", "api.js", "outbox.js", "page.js", "scout.js"].map((name) => `/static/${name}`)];
const PATIENCE_MS = 5000;

async function keep(path) {
  const response = await fetch(path, { redirect: "manual" });
  if (response.ok) await (await caches.open("scout")).put(path, response.clone());
  return response;
}

async function freshOrKept(path) {
  const [fresh, kept] = [keep(path), await caches.match(path)];
  if (!kept) return fresh;
  const late = new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, kept));
  return Promise.race([fresh.catch(() => kept), late]);
}

addEventListener("install", (event) => event.waitUntil(Promise.all(KEPT.map(keep))));
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (KEPT.includes(pathname)) event.respondWith(freshOrKept(pathname));
});
