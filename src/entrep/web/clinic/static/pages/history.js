// Every change, the latest first.
import { get } from "../api.js";
import { changeTable } from "../changes.js";
import { moreButton } from "../controls.js";
import { remember } from "../navigation.js";
import { h } from "../view.js";
import { t } from "../words.js";

const STEP = 50;

async function withMore(changes) {
  const more = await get(`/changes?count=${STEP}${changes.length ? `&before=${changes.at(-1).id}` : ""}`);
  return { changes: [...changes, ...more], hasMore: more.length === STEP };
}

async function load({ place }) {
  let list = await withMore([]);
  while (list.hasMore && list.changes.length < place.shown) list = await withMore(list.changes);
  return list;
}

function view(page) {
  const more = async () => {
    Object.assign(page, await withMore(page.changes));
    page.place.shown = page.changes.length;
    remember({});
  };
  return [
    h("h1", {}, t("History")),
    page.changes.length ? changeTable(page.changes) : h("p.empty", {}, t("Nobody has changed anything yet.")),
    page.hasMore && moreButton(more),
  ];
}

export const historyPage = { title: () => t("History"), load, view };
