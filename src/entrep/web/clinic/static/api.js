// The JSON API, and what every page knows: who is signed in, and the library's overview.
import { learnNames, t } from "./words.js";

export const API = "/api/v1";
export const known = { me: null, library: null };
const ROLES = ["viewer", "editor", "admin"];
export const may = (role) => ROLES.indexOf(known.me.role) >= ROLES.indexOf(role);

export async function send(method, path, body, headers = {}) {
  const raw = body === undefined || body instanceof Blob;
  const author = encodeURIComponent(localStorage.getItem("author") ?? "");
  const response = await fetch(API + path, {
    method,
    body: raw ? body : JSON.stringify(body),
    headers: { "X-Author": author, ...(raw ? {} : { "Content-Type": "application/json" }), ...headers },
  }).catch(() => {
    throw new Error(t("The server does not answer. Is entrep still running?"));
  });
  if (response.ok) return response;
  if (response.status === 401 && known.me && path !== "/password") location.reload();
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const call = async (...request) => (await send(...request)).json();
export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);
export const pictureOf = (frame, kind) => `${API}/frames/${frame}/${kind}`;

export async function refreshLibrary() {
  known.library = await get("/library");
  learnNames(known.library);
  dispatchEvent(new Event("library"));
}
