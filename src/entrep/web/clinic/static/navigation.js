// Move between pages. A search lives in the history entry, so that no address holds words or an ID.
export function go(path, state = {}) {
  history.replaceState({ ...history.state, scroll: scrollY }, "");
  history.pushState(state, "", path);
  redraw();
}

export const redraw = () => dispatchEvent(new Event("redraw"));
export const remember = (values) => history.replaceState({ ...history.state, ...values }, "");
export const addressOf = (entry) =>
  entry.video ? `/videos/${entry.video}?t=${entry.time}` : `/frames/${entry.frame}`;

// The frames of the last list, to step through with the arrow keys.
export const lastList = { frames: [] };
