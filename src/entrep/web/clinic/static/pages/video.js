// A video's page: the player, a timeline of regions, and the frames that were kept.
import { API, get, pictureOf } from "../api.js";
import { button } from "../controls.js";
import { remember } from "../navigation.js";
import { askReassignment } from "../reassign.js";
import { guessNote, regionText } from "../regions.js";
import { askRemoval } from "../removal.js";
import { may, state } from "../state.js";
import { tiles } from "../tiles.js";
import { h } from "../view.js";
import { clock, day, t } from "../words.js";

const COLOURS = ["#4477aa", "#66ccee", "#ee7733", "#ccbb44", "#228833", "#99cc88", "#aa3377", "#332288", "#cc3311", "#009988"];
// A frame shows from its time on, so the player starts just past that.
const JUST_PAST = 0.005;

function colourOf(region) {
  const at = state.library.recordable.findIndex((candidate) => candidate.id === region);
  return at < 0 ? "#999" : COLOURS[at % COLOURS.length];
}

async function load({ ids: [id], place }) {
  const video = await get(`/videos/${id}`);
  const start = Math.min(Math.max(+new URLSearchParams(location.search).get("t") || 0, 0) + JUST_PAST, video.duration);
  const first = video.timeline.findLast((span) => span.start <= start) ?? video.timeline[0];
  place.time ??= start;
  return { video, poster: first.frame };
}

function timelineView({ video: { duration, timeline, frames }, place }) {
  const share = (seconds) => `${(100 * seconds) / (duration || 1)}%`;
  const nameOf = (span) => regionText(frames.find((entry) => entry.frame === span.frame)) || t("No answer");
  const block = (tag, span, style) => h(tag, { class: { guessed: span.guessed }, style: { ...style, backgroundColor: colourOf(span.shown) } });
  const now = timeline.find((span) => span.start <= place.time && place.time <= span.end);
  const position = [clock(place.time), now && nameOf(now)].filter(Boolean).join(" · ");
  const oninput = ({ target }) => {
    remember({ time: +target.value });
    document.querySelector("video").currentTime = +target.value;
  };
  return [
    h("div.timeline", {}, timeline.map((span) => block("i", span, { left: share(span.start), width: share(span.end - span.start) })),
      h("input", { type: "range", min: 0, max: duration, step: "any", value: place.time, oninput, "aria-label": t("Timeline of regions"), "aria-valuetext": position })),
    h("div.row", { id: "legend" }, [...new Map(timeline.map((span) => [nameOf(span), span]))].map(([name, span]) =>
      h("span.row", { class: { guess: span.guessed } }, block("i.swatch", span), name))),
    h("p", { id: "position", class: { guess: now?.guessed } }, position),
  ];
}

function view(page) {
  const { video: { duration, frames, timeline }, place, ids: [id] } = page;
  const [{ missing, date, patient, examination, name }, ids] = [frames[0], frames.map((entry) => entry.frame)];
  const follow = ({ target }) => target.readyState && remember({ time: target.currentTime });
  const status = { ready: t("Videos play without sound."), failed: t("This video cannot be played here.") }[page.player] ?? t("Preparing the video…");
  const player = h("video.stage", {
    controls: !missing, muted: true, preload: "auto", playsinline: true, poster: pictureOf(page.poster, "picture"), src: missing ? null : `${API}/videos/${id}/stream`,
    onloadedmetadata: ({ target }) => {
      target.currentTime = page.place.time;
      page.player = "ready";
    },
    ontimeupdate: follow, onseeking: follow, onerror: () => (page.player = "failed"),
  });
  return [
    h("div.row", {}, h("h1", {}, [name, clock(duration), date && day(date), patient].filter(Boolean).join(" · ")), h("span.spacer"),
      examination && h("p", {}, h("a.button", { href: `/examinations/${examination}` }, t("Open the examination")))),
    player, timelineView(page), guessNote(frames),
    h("p.quiet", {}, missing ? t("The original of this video is missing.") : status),
    h("h2", {}, t("Frames that were kept")),
    tiles("kept", frames, { ownPage: true, bare: true, current: timeline.findLast((span) => span.start <= place.time)?.frame }),
    h("p.row", {}, may("editor") && button(t("Change patient or date"), () => askReassignment(ids, frames[0])),
      may("admin") && button(t("Remove this video"), () => askRemoval({ frames: ids }, t("this video")), ".danger")),
  ];
}

export const videoPage = { title: () => t("Video"), load, view };
