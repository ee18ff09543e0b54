// The JSON API.
import { render, state, toast } from "./state.js";
import { learnNames, t } from "./words.js";

export const API = "/api/v1";
// Without accounts, changes are signed with the name that was last typed.
export const guestName = () => localStorage.getItem("author") ?? "";
export const setGuestName = (name) => localStorage.setItem("author", name);

export async function send(method, path, body, { headers, ...options } = {}) {
  const raw = body === undefined || body instanceof Blob;
  const response = await fetch(API + path, {
    method,
    body: raw ? body : JSON.stringify(body),
    headers: { "X-Author": encodeURIComponent(guestName().toWellFormed()), ...(raw ? {} : { "Content-Type": "application/json" }), ...headers },
    ...options,
  }).catch(() => {
    throw new Error(t("The server does not answer. Is entrep still running?"));
  });
  if (response.ok) return response;
  if (response.status === 401 && state.me && path !== "/password") location.reload();
  const refusal = await response.json().catch(() => ({ error: t("Something went wrong.") }));
  throw Object.assign(new Error(refusal.error), { status: response.status });
}

export const call = async (...request) => (await send(...request)).json();
export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);
export const fileName = (name) => ({ headers: { "X-File-Name": encodeURIComponent(name.toWellFormed()) } });
export const pictureOf = (frame, kind) => `${API}/frames/${frame}/${kind}`;
export const pictureBlob = async (path) => URL.createObjectURL(await (await send("GET", path)).blob());

let overviews = 0;

export async function loadLibrary() {
  const turn = ++overviews;
  const library = await get("/library");
  if (turn !== overviews && state.library) return;
  state.library = library;
  learnNames(library);
  render();
}

// Bring the counts up to date. What was just saved must not look failed if this fails.
export const recount = () => void loadLibrary().catch(() => {});

// A retry after a lost reply finds the change undone, or gone with its frame. Either is what was asked for.
export async function undo(change) {
  await post(`/changes/${change}/undo`).catch((error) => {
    if (error.status !== 404 && error.message !== "That is undone already.") throw error;
  });
  recount();
  toast(t("Undone."));
}
