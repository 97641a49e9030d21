// Calls to the server.

/** `final` says that the trouble lies with this request, so the others should go on without it. */
export class Failure extends Error {
  constructor(message, final = false) {
    super(message);
    this.final = final;
  }
}

const FINAL_STATUSES = [404, 413, 415, 422, 500];
const STALLED_MS = 180_000; // Covers the diagnosis of a long video, which sends nothing back.

/** Resolves to the answer's text. Unlike fetch, XMLHttpRequest can tell a slow upload from a dead one. */
export function send(method, url, body, onProgress = () => {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    let stalled;
    const moved = () => {
      clearTimeout(stalled);
      stalled = setTimeout(() => request.abort(), STALLED_MS);
    };
    request.upload.onprogress = ({ loaded, total }) => {
      moved();
      onProgress(loaded / total);
    };
    request.onloadend = () => {
      clearTimeout(stalled);
      if (request.status >= 200 && request.status < 300) resolve(request.responseText);
      else reject(failureOf(request));
    };
    request.open(method, url);
    const isJson = body && !(body instanceof Blob);
    if (isJson) request.setRequestHeader("Content-Type", "application/json");
    moved();
    request.send(isJson ? JSON.stringify(body) : body);
  });
}

export const call = async (...request) => JSON.parse(await send(...request));

function failureOf({ status, responseText }) {
  if (status === 0) return new Failure("No connection.");
  if (status === 401) return new Failure("Reload the page to log in.");
  const final = FINAL_STATUSES.includes(status);
  try {
    return new Failure(JSON.parse(responseText).error, final);
  } catch {
    return new Failure(`The server answered ${status}.`, final);
  }
}
