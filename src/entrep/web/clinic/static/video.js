// A video's page: the player, a timeline of regions, and the frames that were kept.
import { API, get, known, may, pictureOf } from "./api.js";
import { button, fill, h } from "./dom.js";
import { tile } from "./grid.js";
import { askRemoval } from "./selection.js";
import { clock, day, regionName, t } from "./words.js";

const COLOURS = ["#4477aa", "#66ccee", "#ee7733", "#ccbb44", "#228833", "#99cc88", "#aa3377", "#332288", "#cc3311", "#009988"];

function colourOf(region) {
  const at = known.library.regions.findIndex((candidate) => candidate.id === region);
  return at < 0 ? "#999" : COLOURS[at % COLOURS.length];
}

export async function videoPage(_state, _keys, id) {
  const { duration, frames, timeline } = await get(`/videos/${id}`);
  const start = Math.min(Math.max(+new URLSearchParams(location.search).get("t") || 0, 0), duration);
  const { frame } = timeline.findLast((span) => span.start <= start + 0.001) ?? timeline[0];
  const nearest = frames.find((entry) => entry.frame === frame);
  const share = (seconds) => `${(100 * seconds) / (duration || 1)}%`;
  const now = h("span.now", { style: { left: share(start) } });
  const status = h("p.quiet", {}, nearest.missing ? t("The original of this video is missing.") : t("Preparing the video…"));
  const player = h("video.stage", {
    controls: !nearest.missing, muted: true, preload: "auto", playsInline: true, poster: pictureOf(nearest.frame, "picture"),
    src: nearest.missing ? null : `${API}/videos/${id}/stream`,
    // A frame shows from its time on, so the player goes just past that.
    onloadedmetadata: () => {
      player.currentTime = start + 0.005;
      fill(status, t("Videos play without sound."));
    },
    ontimeupdate: () => (now.style.left = share(player.currentTime)),
    onerror: () => fill(status, t("This video cannot be played here.")),
  });
  const nameOf = (region) => regionName(region) || t("No answer");
  const spans = timeline.map((span) => {
    const label = `${nameOf(span.region)}, ${clock(span.start)}–${clock(span.end)}`;
    return h("button", {
      type: "button", title: label, "aria-label": label, onclick: () => (player.currentTime = span.start + 0.005),
      style: { left: share(span.start), width: share(span.end - span.start), background: colourOf(span.region) },
    });
  });
  const legend = [...new Set(timeline.map((span) => span.region))].map((region) =>
    h("span.row", {}, h("i.swatch", { style: { background: colourOf(region) } }), nameOf(region)));
  const tiles = frames.map((entry) => tile(entry, { href: `/frames/${entry.frame}` }));
  tiles[frames.indexOf(nearest)].classList.add("current");
  return [
    h("h1", {}, [t("Video"), clock(duration), nearest.date && day(nearest.date), nearest.patient].filter(Boolean).join(" · ")),
    player,
    h("div.timeline", { role: "group", "aria-label": t("Timeline of regions") }, spans, now),
    h("div.row", {}, legend, h("span.spacer"), status),
    h("h2", {}, t("Frames that were kept")),
    h("div.grid", {}, tiles),
    may("admin") && h("p", {}, button(t("Remove this video"), () => askRemoval({ frames: frames.map((entry) => entry.frame) }, t("this video")), ".danger")),
  ];
}
