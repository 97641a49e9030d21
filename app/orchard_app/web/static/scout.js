// The Scout page: the open round's form, and a card for each of its photos.
import { call } from "./api.js";
import * as outbox from "./outbox.js";
import { fetchCard } from "./page.js";

const ROUND_LASTS_MS = 8 * 3_600_000; // Tomorrow's photos never join today's sample.

const $ = (selector) => document.querySelector(selector);
const form = $("#sample");
const field = (name) => form.elements[name];
const dayOf = (time) => new Date(time).toLocaleDateString("sv"); // As YYYY-MM-DD.
const isCurrent = (round) => round.open && Date.now() - round.began < ROUND_LASTS_MS;
const isWide = () => matchMedia("(min-width: 1001px)").matches; // Else the count hides the answers.

let round;

async function begin(block, saved = {}) {
  for (const { id } of await outbox.all("rounds")) await outbox.change("rounds", id, { open: false });
  round = { id: outbox.newId(), block, began: Date.now(), open: true, ...saved };
  await outbox.addRound(round);
  fillForm();
  outbox.flush();
}

async function resume() {
  const wanted = new URLSearchParams(location.search);
  history.replaceState(null, "", location.pathname);
  if (wanted.has("sample")) {
    const { id, block, ...count } = await call("GET", `/api/v1/samples/${encodeURIComponent(wanted.get("sample"))}`);
    await begin(block, { id, count, sent: JSON.stringify(count) });
    $("#counting").open = true;
    return;
  }
  round = (await outbox.all("rounds")).find(isCurrent);
  const block = wanted.get("block") ?? round?.block ?? "";
  return round?.block === block ? fillForm() : begin(block);
}

/** Moves on from a round that has grown old, or that another tab has ended. */
async function keepCurrent() {
  await ready;
  const kept = await outbox.get("rounds", round.id);
  if (!kept || !isCurrent(kept)) await begin(round.block);
}

function fillForm() {
  form.reset();
  const time = round.count?.time ?? round.began;
  const values = { scout: localStorage.scout, ...round.count, block: round.block, day: dayOf(time) };
  for (const [name, value] of Object.entries(values)) if (field(name)) field(name).value = value ?? "";
  field("day").max = dayOf(Date.now());
  $("#count").disabled = !round.block;
  $("#needs-block").hidden = !!round.block;
  $("#counting").open = !!round.block && isWide();
}

async function saveCount(event) {
  event.preventDefault();
  const { block, day, ...given } = Object.fromEntries(new FormData(form));
  await keepCurrent();
  const began = round.count?.time ?? round.began;
  const time = new Date(day === dayOf(began) ? began : `${day}T12:00`).toISOString();
  round.count = { ...given, affected: given.affected || null, time };
  localStorage.scout = given.scout;
  await outbox.change("rounds", round.id, { count: round.count, refusal: null });
  fillForm();
  outbox.flush();
}

async function addFiles({ target: input }) {
  const files = [...input.files];
  const takenAt = input.id === "camera" ? new Date().toISOString() : null;
  input.value = "";
  await keepCurrent();
  if (!isWide()) input.closest(".actions").scrollIntoView(); // The answer and the buttons, together.
  const problems = [];
  for (const file of files) {
    try {
      if (file.size > form.dataset.maxBytes) throw new Error("It is over the size limit.");
      await outbox.addPhoto(round, file, takenAt);
      outbox.flush();
    } catch (error) {
      problems.push(`${file.name} was not taken. ${error.message || "This device's storage is full."}`);
    }
  }
  navigator.storage?.persist();
  if (problems.length) alert(problems.join("\n"));
}

function countState(kept, photos) {
  if (kept.refusal) return `The count was not saved. ${kept.refusal}`;
  if (outbox.countWaits(kept)) return "The count is kept on this device, waiting to be sent.";
  if (kept.count) return `Saved: ${kept.count.examined} examined in ${kept.block}.`;
  return photos.length && kept.block ? "Without a count, these photos give severity but no incidence." : "";
}

function photoState(photo) {
  if (photo.refusal) return photo.refusal;
  if (photo.ids) return "Diagnosed. The answer shows when there is a connection.";
  if (outbox.status.sending !== photo.id) return "Waiting to be sent. It is kept on this device.";
  return outbox.status.share < 1 ? `Sending, ${Math.round(100 * outbox.status.share)} %` : "Diagnosing…";
}

function waitingCard(title, text, actions) {
  const card = $("#waiting").content.firstElementChild.cloneNode(true);
  card.querySelector("h2").textContent = title;
  card.querySelector("p").textContent = text;
  card.classList.toggle("failed", !!actions);
  card.onclick = ({ target }) => actions?.[target.dataset.do]?.().then(outbox.flush);
  return card;
}

async function photoCards(photo) {
  const cards = photo.ids && !photo.refusal && (await Promise.all(photo.ids.map(fetchCard)).catch(() => null));
  if (cards && photo.sample && photo.sample !== photo.round) {
    cards[0].querySelector("h2").after("This photo is in an earlier sample, and is not counted again.");
  }
  const actions = photo.refusal && {
    retry: () => outbox.change("photos", photo.id, { refusal: null }),
    discard: () => outbox.discard(photo.id),
  };
  return cards || [waitingCard(photo.name, photoState(photo), actions)];
}

const refusedCountCard = ({ id, block, count, refusal }) =>
  waitingCard(`${count.examined} examined in ${block}`, refusal, {
    retry: () => outbox.change("rounds", id, { refusal: null }),
    discard: () => outbox.change("rounds", id, { count: null, refusal: null }),
  });

/** Brings the list up to date, newest first. A card that shows a diagnosis is left alone. */
async function render() {
  const [rounds, photos] = [await outbox.all("rounds"), await outbox.all("photos")];
  const own = photos.filter((photo) => photo.round === round.id);
  const kept = rounds.find(({ id }) => id === round.id) ?? round;
  $("#sample-state").textContent = countState(kept, own);
  $("#sample-state").className = kept.refusal ? "problem" : "";
  $("#next").hidden = !own.length && !kept.count;

  const shown = [
    ...rounds.filter((each) => each.refusal && each !== kept),
    ...photos.filter((photo) => own.includes(photo) || !photo.ids || photo.refusal),
  ];
  for (const slot of [...$("#results").children]) if (!shown.some(({ id }) => id === slot.id)) slot.remove();
  for (const entry of shown) {
    const slot = document.getElementById(entry.id) ?? Object.assign(document.createElement("div"), { id: entry.id });
    if (!slot.isConnected) $("#results").prepend(slot);
    const state = entry.round ? photoState(entry) : entry.refusal;
    if (slot.dataset.state === state && (!entry.ids || slot.querySelector("[data-diagnosis]"))) continue;
    slot.replaceChildren(...(entry.round ? await photoCards(entry) : [refusedCountCard(entry)]));
    slot.dataset.state = state;
  }
}

const ready = resume().catch((error) => {
  alert(error.message);
  return begin("");
});

let rendering = ready;
let renderWaits = false;
function renderSoon() {
  if (renderWaits) return;
  renderWaits = true;
  rendering = rendering.then(() => {
    renderWaits = false;
    return render().catch(console.error);
  });
}

renderSoon();
outbox.events.addEventListener("change", renderSoon);
document.addEventListener("visibilitychange", keepCurrent);
form.addEventListener("submit", saveCount);
field("block").addEventListener("change", ({ target }) => begin(target.value));
$("#next").addEventListener("click", () => begin(round.block));
$("#camera").addEventListener("change", addFiles);
$("#files").addEventListener("change", addFiles);
