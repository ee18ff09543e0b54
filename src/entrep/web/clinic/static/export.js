// Export frames, with a look at those that may show a name.
import { pictureOf, post, send } from "./api.js";
import { button, dialog, tick } from "./controls.js";
import { toast } from "./state.js";
import { h } from "./view.js";
import { frames, t } from "./words.js";

export function askExport(chosen) {
  const formats = { zip: t("ENTRep dataset: frames and labels in a zip"), xlsx: t("Excel table (XLSX)"), csv: t("CSV table") };
  const body = () => [
    h("div", {}, Object.entries(formats).map(([value, label]) => tick(label, h("input", { type: "radio", name: "format", value, defaultChecked: value === "zip" })))),
    h("p", {}, t("File names, patient IDs, dates and picture metadata are removed.")),
    h("p.notice", {}, t("Text burned in outside the field of view is cropped. Text inside it is not, nor is a name that someone typed into a description. Look before you share.")),
  ];
  dialog(t("Export {0}", frames(chosen.length)), body, t("Download"), async ({ format }) => {
    const doubtful = format === "zip" ? (await post("/export/check", { frames: chosen })).may_hold_text : [];
    if (doubtful.length) askAboutText(chosen, doubtful);
    else await download(chosen, format);
  });
}

// These frames are shown whole, and stay out of the export unless someone ticks them.
function askAboutText(chosen, doubtful) {
  const leftOut = new Set(doubtful);
  const include = (frame) => h("input", { type: "checkbox", checked: !leftOut.has(frame), onchange: () => leftOut.delete(frame) || leftOut.add(frame) });
  const body = () => [
    h("p.notice", {}, t("No field of view was found in these frames, so a name or a date on them would be exported too. They are left out unless you include them.")),
    h("div.uncropped", {}, doubtful.map((frame) => h("div", {},
      h("a", { href: pictureOf(frame, "picture"), target: "_blank" }, h("img", { loading: "lazy", src: pictureOf(frame, "picture"), alt: t("Frame {0}", frame) })),
      tick(t("Include frame {0}", frame), include(frame))))),
    h("div", {}, button(t("Include all"), () => leftOut.clear())),
  ];
  dialog(t("{0} may hold text", frames(doubtful.length)), body, t("Download"), () => download(chosen.filter((frame) => !leftOut.has(frame)), "zip"));
}

async function download(chosen, format) {
  const response = await send("POST", "/export", { frames: chosen, format });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: `entrep-export.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  const left = +response.headers.get("X-Left-Out");
  if (left) toast(t("Left out, since the originals are missing: {0}", frames(left)));
}
