// What was typed on an examination and is not saved yet: its `lines`, by region, and its `conclusion`.
// The tab keeps it, so that it is still there after a reload or a look at another page.
const nameOf = (page) => `unsaved ${page.ids[0]}`;

export const loadUnsaved = (page) => JSON.parse(sessionStorage.getItem(nameOf(page))) ?? { lines: {}, conclusion: null };

export function keepUnsaved(page, values = {}) {
  const { lines, conclusion } = Object.assign(page.unsaved, values);
  if (conclusion || Object.keys(lines).length) sessionStorage.setItem(nameOf(page), JSON.stringify(page.unsaved));
  else sessionStorage.removeItem(nameOf(page));
}
