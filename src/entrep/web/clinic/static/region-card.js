// One region of an examination: its frame, the frames that could take its place, and its line of the report.
import { post } from "./api.js";
import { button, dialog, field, finishDialog, form } from "./controls.js";
import { refresh, remember, saved } from "./navigation.js";
import { DESCRIPTIONS, draftNotice, readDraft, readingOf, textsOf } from "./reading.js";
import { organOf, partsOf, placeName, regionText } from "./regions.js";
import { may, state } from "./state.js";
import { badges, thumbnail } from "./tiles.js";
import { keepUnsaved } from "./unsaved.js";
import { h } from "./view.js";
import { regionName, t, wording } from "./words.js";

const OTHERS_SHOWN = 5;

// One change at a time for a region, so that a line is never accepted for a frame that is being swapped.
async function changing(page, region, work) {
  if (page.busy.has(region)) throw new Error(t("That region was still being saved. Look at it, and try again."));
  page.busy.add(region);
  try {
    await saved(await work());
  } catch (error) {
    if ([404, 409].includes(error.status)) await refresh();
    throw error;
  } finally {
    page.busy.delete(region);
  }
}

export const choose = (page, entry, region) => changing(page, region, () => post(`/frames/${entry.frame}/choice`, { region }));

// What was typed beside a frame goes with it, and joins the line of its new region.
function moveDraft(page, entry, region) {
  const { regions } = page.examination;
  const [from, to] = [regions.find(({ frame }) => frame.frame === entry.frame), regions.find((other) => other.region === region)];
  const { lines } = page.unsaved;
  if (!lines[from?.region] || from === to || !region) return;
  const [typed, there] = [lines[from.region], lines[region] ?? to?.line.stored ?? {}];
  lines[region] = Object.fromEntries(DESCRIPTIONS.map((name) => [name, [there[name], typed[name]].filter(Boolean).join("; ")]));
  delete lines[from.region];
  readDraft(lines[region], entry.frame, region);
}

export const setRegion = (page, entry, region) => changing(page, entry.shown, async () => {
  const change = await post(`/frames/${entry.frame}/labels`, { region, revision: entry.revision });
  moveDraft(page, entry, region);
  return change;
});

export function askRegion(page, entry) {
  const choice = (label, region) => button(label, () => finishDialog(() => setRegion(page, entry, region)));
  dialog(t("Which region is this?"), () => [
    h("div.probe", { tabindex: -1, autofocus: true }, thumbnail(entry.frame)),
    h("div.choices", {}, state.library.recordable.map(({ id }) => choice(regionName(id), id)), choice(t("Cannot tell"), "")),
  ]);
}

// What the fields hold before anyone types. A conflicting line is shown as it is stored.
const offered = ({ line }) => (line.conflicts ? line.stored : { ...line.suggested, ...line.stored });

export function acceptLine(page, examined) {
  const { region, frame, line } = examined;
  return changing(page, region, async () => {
    const texts = textsOf(page.unsaved.lines[region] ?? offered(examined));
    const change = await post(`/examinations/${page.examination.number}/lines`, { frame: frame.frame, ...texts, seen: line.stored });
    // What was typed while this was being saved stays.
    if (DESCRIPTIONS.every((name) => (page.unsaved.lines[region]?.[name] ?? "") === texts[name])) page.accepted.add(region);
    return change;
  });
}

function edit(page, examined, values) {
  const { region, frame, line } = examined;
  // The other language's suggestion would no longer say the same, so only what is stored stays beside an edit.
  page.unsaved.lines[region] ??= { ...line.stored };
  const draft = Object.assign(page.unsaved.lines[region], values);
  page.accepted.delete(region);
  readDraft(draft, frame.frame, region);
  keepUnsaved(page);
}

function status({ region, frame, line }, draft) {
  const hasText = Object.keys(offered({ line })).length > 0;
  if (draft) return [frame.guessed ? t("Save as: {0}", regionName(region)) : t("Save"), "notice", t("Not saved yet.")];
  if (line.conflicts) return [null, "error", t("This line names another side or organ, so it is not printed. Correct the line or the region.")];
  if (Object.keys(line.suggested).length) return [t("Accept"), "notice", t("The dashed text is a suggestion. It is not printed until you accept it.")];
  if (frame.guessed) return [hasText ? t("Accept") : t("Confirm the region"), "notice", t("The region is not printed until you confirm it.")];
  return line.differs ? [null, "notice", t("The two languages may not say the same. Read both.")] : [];
}

// A doctor's own word for the side is worth more than a guess, so that way to agree is offered first.
const otherSide = (page, { region, frame }) => h("div.row", {}, partsOf(organOf(region)).filter((part) => part.id !== region)
  .map((part) => button(`${t("This frame is:")} ${regionName(part.id)}`, () => setRegion(page, frame, part.id))));

function lineForm(page, examined) {
  const { region, line } = examined;
  const [draft, editable] = [page.unsaved.lines[region], may("editor")];
  const [texts, [action, kind, remark]] = [textsOf(draft ?? offered(examined)), status(examined, draft)];
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    if (draft || action) event.target.form.requestSubmit();
  };
  const text = (label, name, lang) => [
    field(label, h("textarea", {
      name, lang, value: texts[name], rows: 1, maxlength: 2000, readonly: !editable, onkeydown: editable && onkeydown,
      class: { suggested: !draft && !line.stored[name] && texts[name] }, oninput: ({ target }) => edit(page, examined, { [name]: target.value }),
    })),
    draft && readingOf(draft, name),
  ];
  const discard = () => delete page.unsaved.lines[region] && keepUnsaved(page);
  const reworded = line.conflicts && !draft && editable && Object.keys(line.suggested).length > 0;
  return form(".stack", () => acceptLine(page, examined), text(t("English"), "description_en", "en"), text(t("Vietnamese"), "description", "vi"),
    draft?.reading?.mended && otherSide(page, examined), draft && draftNotice(draft, () => edit(page, examined, {})),
    draft && Object.keys(line.stored).length > 0 && h("small", {}, t("Saved now: {0}", wording(Object.values(line.stored)))),
    remark && h(`small.${kind}`, {}, remark),
    line.unprinted.length > 0 && h("small.error", {}, t("Other frames say, and this is not printed: {0}", line.unprinted.join("; "))),
    editable && h("div.row", {}, action && h("button.primary", {}, action), draft && button(t("Discard"), discard),
      reworded && button(t("Reword it for this side"), () => edit(page, examined, textsOf(line.suggested))),
      button(t("Wrong region?"), () => askRegion(page, examined.frame), ".plain")));
}

function alternatives(page, { region, others }) {
  const shown = page.place.unfolded?.includes(region) ? others : others.slice(0, OTHERS_SHOWN);
  const unfold = () => remember({ unfolded: [...(page.place.unfolded ?? []), region] });
  const swap = (entry, n) => (may("editor")
    ? button(thumbnail(entry.frame), () => choose(page, entry, region), ".picture", { key: n, title: entry.name, "aria-label": t("Use {0} instead", entry.name), "data-frame": entry.frame })
    : h("a", { href: `/frames/${entry.frame}` }, thumbnail(entry.frame, entry.name)));
  return others.length > 0 && h("div.small-pictures", { role: "group", "aria-label": t("Other frames of this region") },
    shown.map(swap), shown.length < others.length && button(`+${others.length - shown.length}`, unfold, "", { "aria-label": t("Show more") }));
}

export function regionCard(page, examined) {
  const { region, frame } = examined;
  const [parts, id] = [partsOf(region), `region-${region}`];
  return h("section.panel.region", { key: region, tabindex: -1, "data-region": region, "aria-labelledby": id, "aria-busy": page.busy.has(region) },
    h("h2", { id, class: { guess: frame.guessed } }, regionText(frame), placeName(region) !== regionName(region) && h("small", {}, ` · ${t("side unsure")}`)),
    h("div", {},
      h("div.chosen", { "data-frame": frame.frame }, h("a", { id: `chosen-${region}`, href: `/frames/${frame.frame}` }, thumbnail(frame.frame, t("Open this frame"))), badges(frame)),
      alternatives(page, examined)),
    h("div", {},
      may("editor") && parts.length > 0 && h("p.row", {}, h("span.quiet", {}, t("This frame is:")), parts.map((part) => button(regionName(part.id), () => setRegion(page, frame, part.id)))),
      lineForm(page, examined)));
}
