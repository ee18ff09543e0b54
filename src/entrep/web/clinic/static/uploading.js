// Send an upload's files. The server knows which have arrived, so an upload can be resumed.
import { call, fileName, post, send } from "./api.js";
import { state } from "./state.js";

const MAX_BYTES = +document.querySelector("meta[name=max-upload]").content;
const { sending } = state.imports;

addEventListener("beforeunload", (event) => sending.size && event.preventDefault());

function distinct(files) {
  const taken = new Map();
  return files.map(([name, file]) => {
    const count = taken.get(name) ?? 0;
    taken.set(name, count + 1);
    // A dropped folder's names start with a slash, and a chosen one's do not.
    const path = name.toWellFormed().replace(/^\//, "");
    return [count ? `${count}/${path}` : path, file];
  });
}

async function sendFile(job, path, file, unsent) {
  // The server counts a hidden file as clutter, and needs only its name for that.
  const body = /(^|\/)\./.test(path) ? new Blob() : file;
  try {
    if (body.size > MAX_BYTES) throw Object.assign(new Error(`The upload is larger than ${MAX_BYTES / 2 ** 20} MiB, the limit.`), { status: 413 });
    await send("PUT", `/imports/${job}/files`, body, fileName(path));
  } catch (error) {
    // A file that was refused is named in the report. After any other failure the upload stays unfinished.
    if ([400, 413].includes(error.status)) unsent[path] = error.message;
    else if (error.status || await body.slice(0, 1).arrayBuffer().then(() => true, () => false)) throw error;
    else unsent[path] = "the browser could not read it";
  }
}

// `files` are pairs of a name with its folders and a File.
export async function sendFiles(job, files, resuming) {
  sending.add(job);
  try {
    const [all, unsent] = [new Map(distinct(files)), {}];
    const waiting = resuming ? await post(`/imports/${job}/missing`, { names: [...all.keys()] }) : [...all.keys()];
    const sender = async () => {
      for (let path = waiting.pop(); path; path = waiting.pop()) await sendFile(job, path, all.get(path), unsent);
    };
    const failure = (await Promise.allSettled([sender(), sender(), sender()])).find((outcome) => outcome.reason);
    if (failure) throw failure.reason;
    await call("PATCH", `/imports/${job}`, { unsent });
  } finally {
    sending.delete(job);
  }
}
