// Following work that goes on in the server.
import { html, useEffect } from "../../vendor/preact-htm.js";
import { words } from "../../ui.js";

/** Calls `reload` a while after each `answer`, and not while the page is hidden. No `ms` stops it. */
export function usePolling(reload, ms, answer) {
  useEffect(() => {
    if (!ms) return;
    const timer = setInterval(() => document.hidden || reload(), ms);
    return () => clearInterval(timer);
  }, [ms, answer]);
}

/** `step` is dbt's, such as `12 of 80, matches`, or a few words. */
export function Progress({ step }) {
  const [, done, total] = step.match(/^(\d+) of (\d+)/) ?? [];
  return html`<div class="job" role="status">
    <progress value=${done ?? 0} max=${total ?? 1}></progress>
    <span class="muted small">${done ? `Step ${done} of ${total}` : `${words(step)}…`}</span>
  </div>`;
}
