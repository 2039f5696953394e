// The reason and the buttons under the open pair.
import { html, useContext, useRef, useState } from "../../vendor/preact-htm.js";
import { Me } from "../../api.js";
import { idOf, keysOf, REASONS, verbs } from "./words.js";

/** A reason is about one pair, so it is never carried to the next. */
export function useReason(item, kind = "match") {
  const id = item && idOf(keysOf(item));
  const [given, setGiven] = useState({});
  const box = useRef();
  const { typed = "", isAsked } = given.id === id ? given : {};
  const set = (typed) => setGiven({ id, typed });
  const quick = REASONS[kind];
  return {
    box, typed, isAsked, quick, set,
    text: typed.trim(),
    ask: () => setGiven({ id, isAsked: true }),
    used: () => setGiven({}),
    focus: () => box.current?.focus(),
    keys: Object.fromEntries(quick.map((text, n) => [n + 1, () => item && set(text)])),
  };
}

export function Bar({ item, reason, isReady, onJudge, onTake, onAssign, onEscalate }) {
  const me = useContext(Me);
  const leave = (event) => ["Enter", "Escape"].includes(event.key) && event.target.blur();
  // A button that kept the focus would be pressed again by Enter, on the next pair.
  const press = (act) => (event) => (event.currentTarget.blur(), act());
  const titles = verbs(item);
  return html`
    <footer class="review-bar">
      <div class="review-reasons">
        ${reason.quick.map((text, n) => html`
          <button aria-pressed=${reason.typed === text} onClick=${press(() => reason.set(text))}><kbd>${n + 1}</kbd>${text}</button>`)}
      </div>
      <div class="row">
        <input ref=${reason.box} class="grow" aria-label="Reason" aria-invalid=${reason.isAsked} maxlength="10000" autocomplete="off"
          placeholder=${reason.isAsked ? "A reason comes first: 1 to 5, or N to type" : "Reason"}
          value=${reason.typed} onInput=${(event) => reason.set(event.target.value)} onKeyDown=${leave} />
        <button class="good" disabled=${!isReady} onClick=${press(() => onJudge("approve"))}>${titles.approve} <kbd>A</kbd></button>
        <button class="danger" disabled=${!isReady} onClick=${press(() => onJudge("reject"))}>${titles.reject} <kbd>R</kbd></button>
      </div>
      <div class="row">
        <button class="quiet small" onClick=${press(onTake)}>${item?.assigned_to === me.user ? "Release" : "Assign to me"} <kbd>M</kbd></button>
        <button class="quiet small" onClick=${press(onAssign)}>Assign to… <kbd>G</kbd></button>
        <button class="quiet small" onClick=${press(onEscalate)}>${item?.escalated_by ? "End escalation" : "Escalate"} <kbd>E</kbd></button>
      </div>
    </footer>`;
}
