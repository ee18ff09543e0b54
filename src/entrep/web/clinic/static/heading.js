// Set the lines at the top of each report.
import { call, get } from "./api.js";
import { bound, dialog, field } from "./controls.js";
import { refresh } from "./navigation.js";
import { h } from "./view.js";
import { t } from "./words.js";

export const headingField = (heading) =>
  field(t("The clinic's name, and below it the address. It stands at the top of each report."), h("textarea", { ...bound(heading, "text"), rows: 4, maxlength: 400 }));

export async function askHeading() {
  const heading = await get("/heading");
  dialog(t("The clinic's heading"), () => headingField(heading), t("Save"), () => call("PUT", "/heading", heading).then(refresh));
}
