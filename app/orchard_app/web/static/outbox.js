// Photos and counts go into the phone's own storage first, and stay there until the server has them.
//
// A round is one visit to one block: {id, block, began, count, sent, open, refusal}. With a count
// it is a sample. A photo is {id, round, name, takenAt, ids, sample, refusal}; `ids` are its
// diagnoses, once it has some. Its bytes lie apart, in "files". Every request is safe to repeat.
import { call } from "./api.js";

const VERSION = 1;
const RETRY_MS = 4000;

export const events = new EventTarget();
export const status = { trouble: "", sending: null, share: 0 };

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("outbox", VERSION);
opening.onupgradeneeded = () => {
  for (const name of ["rounds", "photos", "files"]) opening.result.createObjectStore(name, { keyPath: "id" });
};
const database = settled(opening);

const store = async (name) => (await database).transaction(name).objectStore(name);
export const all = async (name) => settled((await store(name)).getAll());
export const get = async (name, id) => settled((await store(name)).get(id));

const announce = () => events.dispatchEvent(new Event("change"));

/** Runs `work(stores)` as one transaction, which is on disk when this resolves. */
async function write(work) {
  const names = ["rounds", "photos", "files"];
  const transaction = (await database).transaction(names, "readwrite", { durability: "strict" });
  work(Object.fromEntries(names.map((name) => [name, transaction.objectStore(name)])));
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  announce();
}

/** Changes only the given fields, so that an edit made during a request survives its answer. */
export const change = (name, id, fields) =>
  write((stores) => {
    stores[name].get(id).onsuccess = ({ target }) => {
      if (target.result) stores[name].put({ ...target.result, ...fields });
    };
  });

let counter = 0;
export function newId() {
  const random = crypto.getRandomValues(new Uint32Array(1))[0];
  return [Date.now(), 1e6 + counter++, random].map((part) => part.toString(36)).join("-");
}

export const addRound = (round) => write(({ rounds }) => rounds.put(round));

export const addPhoto = (round, file, takenAt) =>
  write(({ photos, files }) => {
    const id = newId();
    photos.put({ id, round: round.id, name: file.name.slice(-200), takenAt });
    files.put({ id, file });
  });

export const discard = (id) =>
  write(({ photos, files }) => {
    photos.delete(id);
    files.delete(id);
  });

export const countWaits = (round) => !!round.count && JSON.stringify(round.count) !== round.sent;
export const photoWaits = (photo, round) => !photo.ids || (!!round.sent && !photo.sample);

let queue = Promise.resolve();
let retry;

/** Sends whatever waits, now and again after each failure. */
export function flush() {
  queue = queue.then(async () => {
    clearTimeout(retry);
    try {
      for (const round of await all("rounds")) await sendRound(round);
      status.trouble = "";
    } catch (error) {
      status.trouble = error.message;
      retry = setTimeout(flush, RETRY_MS);
    }
    status.sending = null;
    announce();
  });
}

async function sendRound(round) {
  if (countWaits(round) && !round.refusal) {
    await attempt("rounds", round, async () => {
      await call("PUT", `/api/v1/samples/${encodeURIComponent(round.id)}`, { ...round.count, block: round.block });
      return { sent: JSON.stringify(round.count) };
    });
  }
  const own = async () => (await all("photos")).filter((photo) => photo.round === round.id);
  for (const photo of await own()) {
    if (!photoWaits(photo, round) || photo.refusal) continue;
    await attempt("photos", photo, () => sendPhoto(photo, round));
    if (photo.ids) await write(({ files }) => files.delete(photo.id));
  }
  if (round.open) return;
  const [left, latest] = [await own(), await get("rounds", round.id)];
  if (latest && !latest.open && !countWaits(latest) && !left.some((photo) => photoWaits(photo, latest))) {
    for (const photo of left) await discard(photo.id);
    await write(({ rounds }) => rounds.delete(round.id));
  }
}

/** Keeps what a request gave, or why it was refused. Other failures stop the whole flush. */
async function attempt(name, entry, request) {
  try {
    const fields = await request();
    await change(name, entry.id, fields);
    Object.assign(entry, fields);
  } catch (error) {
    if (!error.final) throw error;
    await change(name, entry.id, { refusal: error.message });
  }
}

async function sendPhoto(photo, round) {
  if (photo.ids) return joinSample(photo.ids[0], round);
  const found = await upload(photo, round.block, round.sent && round.id);
  return { ids: found.map(({ id }) => id), sample: found[0].sample };
}

/** For a photo sent before its round was counted. One that was moved meanwhile stays where it is. */
async function joinSample(id, round) {
  const { block, sample } = await call("GET", `/api/v1/diagnoses/${id}`);
  if (block === round.block && !sample) await call("PUT", `/api/v1/diagnoses/${id}/place`, { sample: round.id });
  return { sample: sample ?? round.id };
}

async function upload(photo, block, sample) {
  const given = Object.entries({ name: photo.name, block, sample, taken_at: photo.takenAt });
  const query = new URLSearchParams(given.filter(([, value]) => value));
  const { file } = await get("files", photo.id);
  return call("POST", `/api/v1/photos?${query}`, file, (share) => {
    Object.assign(status, { trouble: "", sending: photo.id, share });
    announce();
  });
}
