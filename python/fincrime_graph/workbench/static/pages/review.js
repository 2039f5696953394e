// The review queue: a list of pairs beside the one that is open.
import { html, useContext, useEffect, useLayoutEffect, useRef, useState } from "../vendor/preact-htm.js";
import { api, Me, useApi } from "../api.js";
import { Empty, Problem, replace, Spinner, toast, useKeys } from "../ui.js";
import { usePolling } from "./admin/polling.js";
import { Bar, useReason } from "./review/bar.js";
import { Assign, Bulk, Escalate, Help, Results, Undo } from "./review/dialogs.js";
import { Filters, filtersOf, List, PAGE, Views } from "./review/list.js";
import { Sheet } from "./review/sheet.js";
import { idOf, keysOf, outcome, seenAt } from "./review/words.js";

// Nobody reads a pair in less, so a key pressed sooner was meant for the one before.
const SETTLE_MS = 350;
const REFRESH_MS = 30000;

export default function Review({ params }) {
  const me = useContext(Me);
  const mayDecide = me.permissions.includes("decide");
  const filters = filtersOf(params, me);
  const scope = JSON.stringify(filters);
  const list = useApi("api/review", filters);
  const items = list.data?.items ?? [];
  const open = params.left && params.right ? { left: params.left, right: params.right } : null;
  const sheet = useApi(open && "api/review/pair", open);
  const item = sheet.data?.item;
  const [ticked, setTicked] = useState(new Map());
  const [dialog, setDialog] = useState();
  const [refusal, setRefusal] = useState();
  const made = useRef([]);
  const busy = useRef(false);
  const [isSending, setSending] = useState(false);
  const place = items.findIndex((each) => open && idOf(keysOf(each)) === idOf(open));
  const reason = useReason(item, (item ?? items[place])?.kind);

  const change = (changes) => replace("review", { ...params, ...changes });
  const show = (pair) => change({ left: pair?.left, right: pair?.right });
  const refresh = () => (list.reload(), sheet.reload());
  const close = () => setDialog();

  useEffect(() => setTicked(new Map()), [scope]);
  useEffect(() => {
    if (list.data && !items.length && filters.offset) change({ offset: Math.max(0, filters.offset - PAGE) || null });
    else if (!open && items.length) show(keysOf(items[0]));
  }, [list.data, Boolean(open)]);
  usePolling(list.reload, REFRESH_MS);

  // Each answer is drawn, and then stays for a moment, before it can be decided.
  const [settled, setSettled] = useState();
  useLayoutEffect(() => {
    let timer;
    const frame = requestAnimationFrame(() => (timer = setTimeout(() => setSettled(sheet.data), SETTLE_MS)));
    return () => (cancelAnimationFrame(frame), clearTimeout(timer), setSettled());
  }, [sheet.data]);
  const isReady = Boolean(mayDecide && item && settled === sheet.data && !isSending && !sheet.isReloading);
  // The address changes at once, and the page a moment later.
  const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

  function step(by) {
    const next = items[place < 0 ? 0 : place + by];
    const offset = filters.offset + by * PAGE;
    if (next) show(keysOf(next));
    else if (list.data && offset >= 0 && offset < list.data.total) change({ offset: offset || null, left: null, right: null });
  }

  /** One request at a time. A refusal stays on the pair, above what it has become. */
  async function send(pair, work) {
    if (busy.current) return;
    setSending((busy.current = true));
    setRefusal();
    try {
      await work();
    } catch (error) {
      setRefusal({ id: idOf(pair), error });
      if (error.status !== 409) return;
      // One more press of the same key must not overrule the other person.
      if (reason.quick.includes(reason.typed)) reason.used();
      refresh();
    } finally {
      setSending((busy.current = false));
    }
  }

  function decide(path, body) {
    if (!isReady || idOf(addressed()) !== idOf(open)) return;
    if (!reason.text) return reason.ask();
    const next = items[place + 1] ?? items[place - 1];
    send(open, async () => {
      const decided = await api("POST", `api/review/${path}`, { body: { ...body, ...seenAt(sheet.data), reason: reason.text } });
      const done = { pair: open, decision_id: decided.decision_id };
      made.current.push(done);
      toast(outcome(decided, item), { action: { title: "Undo", run: () => latest.current.undo(done) } });
      setSettled();
      reason.used();
      list.reload();
      if (idOf(addressed()) !== idOf(open)) return;
      if (place >= 0 && next) show(keysOf(next));
      else sheet.reload();
    });
  }

  function undo(done = made.current.at(-1)) {
    if (!done) return toast("You have decided nothing since this page was opened.");
    send(done.pair, async () => {
      made.current = made.current.filter((each) => each !== done);
      show(done.pair);
      const body = { decision_id: done.decision_id, looked_at: done.decision_id, reason: "Decided by mistake" };
      const undone = await api("POST", "api/review/undo", { body });
      toast(undone.is_proposal ? "The undo awaits a second person." : `Decision ${done.decision_id} is undone.`);
      refresh();
    });
  }
  const latest = useRef();
  latest.current = { undo };

  const judge = (action) => decide("decide", { ...open, action });
  const second = () => item?.awaiting && item.proposed_by !== me.user && decide("second", { decision_id: item.proposal_id });
  const take = () => isReady && send(open, async () => {
    const body = { pairs: [open], to: item.assigned_to === me.user ? null : me.user, ...seenAt(sheet.data) };
    const [result] = await api("POST", "api/review/assign", { body });
    if (result.detail) throw Object.assign(new Error(result.detail), { status: result.status });
    refresh();
  });

  /** A tick keeps the moment at which its row was shown, so that a later decision by someone else is a conflict. */
  function tick(rows, isTicked) {
    const now = new Map(ticked);
    for (const row of rows) isTicked ? now.set(idOf(keysOf(row)), { row, ...seenAt(list.data) }) : now.delete(idOf(keysOf(row)));
    setTicked(now);
  }
  const chosen = [...ticked.values()].sort((a, b) => a.looked_at - b.looked_at);
  const onTicked = (View, more) => setDialog({ View, rows: chosen.map((each) => each.row), at: seenAt(chosen[0]), ...more });
  const onOpen = (View, more) => isReady && setDialog({ View, rows: [item], at: seenAt(sheet.data), ...more });
  function finished(results, rows) {
    setTicked(new Map());
    refresh();
    if (results.length > 1 || results[0]?.detail) setTimeout(() => setDialog({ View: Results, results, rows }));
  }

  const once = (act) => (event) => event.repeat || act();
  useKeys({
    j: () => step(1), ArrowDown: () => step(1), k: () => step(-1), ArrowUp: () => step(-1),
    "?": () => setDialog({ View: Help }),
    ...(mayDecide && {
      a: once(() => judge("approve")), r: once(() => judge("reject")), s: once(second), u: once(() => undo()),
      m: once(take), g: () => onOpen(Assign), e: () => onOpen(Escalate), n: reason.focus, ...reason.keys,
      x: () => place >= 0 && tick([items[place]], !ticked.has(idOf(open))),
    }),
  });

  return html`
    <div class="review">
      <header class="row apart">
        <div class="row"><h1>Review</h1><${Views} params=${params} counts=${(list.data ?? list.earlier)?.counts} /></div>
        <button class="quiet" onClick=${() => setDialog({ View: Help })}>Keys <kbd>?</kbd></button>
      </header>
      <${Filters} params=${params} rulesets=${(list.data ?? list.earlier)?.rulesets ?? []} />
      <div class="review-panes">
        <${List} from=${list} offset=${filters.offset} place=${place} ticked=${ticked} onTick=${mayDecide && tick} onOpen=${show}
          onPage=${(offset) => change({ offset: offset || null, left: null, right: null })}
          onBulk=${(action) => onTicked({ assign: Assign, escalate: Escalate }[action] ?? Bulk, { action })} />
        <section class="card review-pair" aria-label="The pair" data-ready=${isReady}>
          ${open && refusal?.id === idOf(open) && html`
            <div class="notice ${refusal.error.status === 409 ? "warn" : "bad"}" role="alert">
              <strong>${refusal.error.status === 409 ? "This changed while you looked. " : ""}</strong>${refusal.error.message}
            </div>`}
          <div class="review-scroll" key=${open && idOf(open)}>
            ${sheet.error ? html`<${Problem} error=${sheet.error} />`
              : sheet.data ? html`<${Sheet} sheet=${sheet.data} onSecond=${isReady && second}
                  onUndo=${mayDecide && ((event) => onOpen(Undo, { event }))} />`
              : open || !(list.data || list.error) ? html`<${Spinner} />`
              : html`<${Empty} title="No pair is open">Pairs appear here when a run leaves them to a person.<//>`}
          </div>
          ${mayDecide && open && !sheet.error && html`
            <${Bar} item=${item ?? items[place]} reason=${reason} isReady=${isReady} onJudge=${judge} onTake=${take}
              onAssign=${() => onOpen(Assign)} onEscalate=${() => onOpen(Escalate)} />`}
        </section>
      </div>
      ${dialog && html`<${dialog.View} ...${dialog} onClose=${close} onDone=${finished} />`}
    </div>`;
}
