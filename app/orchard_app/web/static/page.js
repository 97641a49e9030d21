// On every page: keeps the outbox moving, and works the forms on a diagnosis.
import { call, send } from "./api.js";
import * as outbox from "./outbox.js";

const RELOAD_MS = 5 * 60_000;

export async function fetchCard(id) {
  const template = document.createElement("template");
  template.innerHTML = await send("GET", `/diagnoses/${id}?card=1`);
  return template.content.firstElementChild;
}

async function whileBusy(button, problem, work) {
  button.disabled = true;
  try {
    await work();
  } catch (error) {
    problem.textContent = `Not saved. ${error.message}`;
    problem.hidden = false;
  }
  button.disabled = false;
}

function bodyOf(form, button) {
  const given = new FormData(form);
  if (given.has("block")) return { block: given.get("block") };
  if (button.value !== "diseased") return { verdict: button.value };
  const diseases = given.getAll("diseases").filter((name) => name.trim());
  return { verdict: button.value, diseases, severity_pct: given.get("severity_pct") || null };
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter: button } = event;
  if (!form.dataset.put) return;
  event.preventDefault();
  const card = form.closest(".card");
  whileBusy(button, card.querySelector(".problem"), async () => {
    await call("PUT", form.dataset.put, bodyOf(form, button));
    card.replaceWith(await fetchCard(card.dataset.diagnosis));
  });
});

document.querySelector("#write-report")?.addEventListener("click", ({ target }) =>
  whileBusy(target, document.querySelector(".problem"), async () => {
    location.assign((await call("POST", "/api/v1/reports")).html);
  }),
);

async function showOutbox() {
  const waiting = [
    ...(await outbox.all("rounds")).filter(outbox.countWaits),
    ...(await outbox.all("photos")).filter((photo) => !photo.ids),
  ];
  const refused = waiting.filter(({ refusal }) => refusal).length;
  const notice = document.querySelector("#outbox");
  notice.hidden = !waiting.length || !(outbox.status.trouble || refused);
  notice.textContent = outbox.status.trouble
    ? `${outbox.status.trouble} ${waiting.length} waiting, kept on this device and sent when it is back.`
    : `${refused} could not be taken. See Scout.`;
}

outbox.events.addEventListener("change", showOutbox);
addEventListener("online", outbox.flush);
outbox.flush();
navigator.serviceWorker?.register("/offline.js");

// A tab left open overnight must not go on showing yesterday's "low".
if (["/", "/nodes", "/block"].includes(location.pathname) && !location.search.match(/[?&]at=/)) {
  const loaded = Date.now();
  const reloadIfOld = () => {
    if (!document.hidden && !outbox.status.sending && Date.now() - loaded > RELOAD_MS) location.reload();
  };
  document.addEventListener("visibilitychange", reloadIfOld);
  setInterval(reloadIfOld, 30_000);
}
