// One's own account, everyone's accounts, and the library's maintenance.
import { call, get, known, may, post } from "./api.js";
import { button, dialog, field, fill, form, h, options, table, toast } from "./dom.js";
import { redraw } from "./navigation.js";
import { frames, moment, say, t } from "./words.js";

const roles = () => [["viewer", t("Viewer: searches")], ["editor", t("Editor: also imports, corrects and exports")], ["admin", t("Admin: also removes and manages")]];
const password = (name, autocomplete = "new-password") => h("input", { type: "password", name, required: true, minLength: 8, autocomplete });

export function signInPage() {
  const problem = h("p.error", { hidden: true, role: "alert" });
  const submit = (values) => post("/session", values).then(() => location.reload(), (error) => (fill(problem, say(error.message)).hidden = false));
  return form(".stack", submit, field(t("Name"), h("input", { name: "name", required: true, autofocus: true, autocomplete: "username" })),
    field(t("Password"), password("password", "current-password")), problem, h("button.primary", {}, t("Sign in")));
}

async function ownAccount() {
  const tokens = await get("/tokens");
  const change = () => dialog(t("Change password"), [field(t("Old password"), password("old", "current-password")), field(t("New password"), password("new"))],
    t("Save"), (values) => call("PUT", "/password", values).then(() => { toast(t("Saved.")); redraw(); }));
  const issue = async () => {
    const { token } = await post("/tokens");
    redraw();
    dialog(t("New API token"), [h("p", {}, t("Copy it now. It cannot be shown again.")), h("code", {}, token)], t("Done"), () => {});
  };
  const revoke = (token) => button(t("Revoke"), () => call("DELETE", `/tokens/${token.id}`).then(redraw), ".danger");
  return [h("h2", {}, known.me.name), h("p.row", {}, button(t("Change password"), change), button(t("New API token"), issue)),
    tokens.length > 0 && table([t("API token"), t("When"), ""], tokens.map((token) => [token.id, moment(token.created), revoke(token)]))];
}

async function everyAccount() {
  const accounts = await get("/accounts");
  const change = (account, values) => call("PATCH", `/accounts/${account.id}`, values);
  const row = (account) => [
    account.name,
    h("select", { "aria-label": t("Role"), value: account.role, onchange: ({ target }) => change(account, { role: target.value }).finally(redraw) }, options(roles())),
    h("div.row", {},
      button(t("New password"), () => dialog(account.name, field(t("New password"), password("password")), t("Save"), (values) => change(account, values))),
      button(t("Remove"), () => dialog(t("Remove {0}?", account.name), [], t("Remove"), () => call("DELETE", `/accounts/${account.id}`).then(redraw), ".danger"), ".danger")),
  ];
  const add = () => dialog(t("Add an account"), [
    field(t("Name"), h("input", { name: "name", required: true, autocomplete: "off" })), field(t("Password"), password("password")),
    field(t("Role"), h("select", { name: "role" }, options(roles().slice(accounts.length ? 0 : -1)))),
  ], t("Save"), (values) => post("/accounts", values).then(() => (accounts.length ? redraw() : location.reload())));
  return [h("h2", {}, t("Accounts")),
    accounts.length ? table([t("Name"), t("Role"), ""], accounts.map(row))
      : h("p", {}, t("There are no accounts, so anyone at this computer may do everything, and no other computer may connect. Once there is one, everyone signs in.")),
    h("p", {}, button(t("Add an account"), add))];
}

function maintenance() {
  const outcome = h("div", { role: "status" });
  const check = async (path) => {
    const { problems, missing, leftovers, notes } = await post(path);
    fill(outcome, problems.length ? problems.map((problem) => h("p.error", {}, say(problem))) : h("p.success", {}, t("The library is sound.")),
      missing > 0 && h("p.notice", {}, t("With a missing original: {0}", frames(missing))),
      notes.map((line) => h("p.notice", {}, say(line))),
      leftovers > 0 && h("p.quiet", {}, t("Clean deletes the leftovers.")));
  };
  const backup = () => dialog(t("Back up"), [
    field(t("A new folder on the computer that runs entrep"), h("input", { name: "folder", required: true })),
    h("p.quiet", {}, t("The copy holds labels, thumbnails, uploads, accounts and the model. Files that are read where they lie are not part of it.")),
  ], t("Back up"), (values) => post("/library/backup", values).then(({ folder }) => fill(outcome, h("p.success", {}, t("The backup is made."), " ", h("code", {}, folder)))));
  return [h("h2", {}, t("Library")), h("p.row", {}, button(t("Check"), () => check("/library/check")), button(t("Clean"), () => check("/library/clean")), button(t("Back up"), backup)), outcome];
}

export async function settingsPage() {
  const shortcuts = [["/", t("Search")], ["← ↑ → ↓", t("Move between frames")], [t("Space"), t("Select")], ["Esc", t("Clear the selection, or go back")], ["Ctrl+V", t("Search with a copied picture")]];
  return h("div.prose", {}, h("h1", {}, t("Settings")), known.me.id > 0 && await ownAccount(), may("admin") && [await everyAccount(), maintenance()],
    h("h2", {}, t("Keys")), h("dl", {}, shortcuts.map(([name, meaning]) => [h("dt", {}, name), h("dd", {}, meaning)])),
    h("p.quiet", {}, t("Under a thumbnail, a region in italics is the model's guess.")),
    h("p", {}, h("a", { href: "/api/v1/openapi.json" }, "OpenAPI")));
}
