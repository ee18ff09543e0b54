// One region of an examination: its frame, the frames that could take its place, and its line of the report.
import { post } from "./api.js";
import { button, dialog, field, finishDialog, form } from "./controls.js";
import { refresh, remember, saved } from "./navigation.js";
import { DESCRIPTIONS, draftNotice, readDraft, readingOf, textsOf } from "./reading.js";
import { partsOf, placeName, regionText } from "./regions.js";
import { may, state } from "./state.js";
import { badges, thumbnail } from "./tiles.js";
import { h } from "./view.js";
import { regionName, t } from "./words.js";

const OTHERS_SHOWN = 5;

// One change at a time for a region, so that a line is never accepted for a frame that is being swapped.
async function changing(page, region, work) {
  if (page.busy.has(region)) return;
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
export const setRegion = (page, entry, region) =>
  changing(page, entry.shown, () => post(`/frames/${entry.frame}/labels`, { region, revision: entry.revision }));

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
  const { region, frame } = examined;
  return changing(page, region, async () => {
    const texts = textsOf(page.place.drafts[region] ?? offered(examined));
    const change = await post(`/frames/${frame.frame}/labels`, { region, ...texts, revision: frame.revision });
    // What was typed while this was being saved stays.
    if (DESCRIPTIONS.every((name) => (page.place.drafts[region]?.[name] ?? "") === texts[name])) page.accepted.add(region);
    return change;
  });
}

function edit(page, examined, values) {
  const { region, frame, line } = examined;
  // The other language's suggestion would no longer say the same, so only what is stored stays beside an edit.
  page.place.drafts[region] ??= { ...line.stored };
  const draft = Object.assign(page.place.drafts[region], values);
  page.accepted.delete(region);
  readDraft(draft, frame.frame, region);
  remember({});
}

function status({ frame, line }, draft) {
  const hasText = Object.keys(offered({ line })).length > 0;
  if (draft) return [t("Save"), "notice", t("Not saved yet.")];
  if (line.conflicts) return [null, "error", t("This line names another side or organ, so it is not printed. Correct the line or the region.")];
  if (Object.keys(line.suggested).length) return [t("Accept"), "notice", t("The dashed text is a suggestion. It is not printed until you accept it.")];
  if (frame.guessed) return [hasText ? t("Accept") : t("Confirm the region"), "notice", t("The region is not printed until you confirm it.")];
  return line.differs ? [null, "notice", t("The two languages may not say the same. Read both.")] : [];
}

function lineForm(page, examined) {
  const { region, line } = examined;
  const [draft, editable] = [page.place.drafts[region], may("editor")];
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
  const discard = () => delete page.place.drafts[region] && remember({});
  const reworded = line.conflicts && !draft && editable && Object.keys(line.suggested).length > 0;
  return form(".stack", () => acceptLine(page, examined), text(t("English"), "description_en", "en"), text(t("Vietnamese"), "description", "vi"),
    draft && draftNotice(draft, () => edit(page, examined, {})), remark && h(`small.${kind}`, {}, remark),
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
  return h("section.panel.region", { key: region, "data-region": region, "aria-labelledby": id, "aria-busy": page.busy.has(region) },
    h("h2", { id, class: { guess: frame.guessed } }, regionText(frame), placeName(region) !== regionName(region) && h("small", {}, ` · ${t("side unsure")}`)),
    h("div", {},
      h("div.chosen", { "data-frame": frame.frame }, h("a", { id: `chosen-${region}`, href: `/frames/${frame.frame}` }, thumbnail(frame.frame, t("Open this frame"))), badges(frame)),
      alternatives(page, examined)),
    h("div", {},
      may("editor") && parts.length > 0 && h("p.row", {}, h("span.quiet", {}, t("This frame is:")), parts.map((part) => button(regionName(part.id), () => setRegion(page, frame, part.id)))),
      lineForm(page, examined)));
}
