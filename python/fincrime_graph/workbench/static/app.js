// The frame round every page: who is signed in, the menu, and which page the address names.
import { html, render, useEffect, useErrorBoundary, useLayoutEffect, useRef, useState } from "./vendor/preact-htm.js";
import { api, Me } from "./api.js";
import { PAGES } from "./pages.js";
import { ChangePassword, SignIn } from "./sign-in.js";
import { Empty, go, link, Problem, replace, Spinner, Toasts, useKeys } from "./ui.js";

const POLL_MS = 10000;
const TYPED = ["q", "born", "text"];

function useAddress() {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [, page, query] = hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { page: page || Object.keys(PAGES)[0], params: Object.fromEntries(new URLSearchParams(query)) };
}

function App() {
  const address = useAddress();
  const [{ me, error }, setState] = useState({});
  const turns = useRef({ asked: 0, heard: 0 }).current;
  function refresh() {
    const turn = ++turns.asked;
    // A slow answer from before a sign-in must not undo it.
    const settle = (change) => turn > turns.heard && ((turns.heard = turn), setState(change));
    return api("GET", "api/me").then(
      (now) => settle((last) => (JSON.stringify(last.me) === JSON.stringify(now) ? last : { me: now })),
      // A server that is away for a moment must not cost the user what they have typed.
      (error) => settle((last) => (last.me && ![401, 403].includes(error.status) ? last : { error })),
    );
  }
  // A page asks again by itself, and what was typed into it may name the person: it would be logged anew.
  const erasures = useRef();
  const isOutdated = me && (erasures.current ??= me.erasures) !== me.erasures && TYPED.some((name) => address.params[name]);
  useEffect(() => {
    if (!isOutdated) return void (erasures.current = me?.erasures);
    replace(address.page, Object.fromEntries(Object.entries(address.params).filter(([name]) => !TYPED.includes(name))));
  }, [me, isOutdated]);
  useEffect(() => {
    refresh();
    addEventListener("signed-out", refresh);
    setInterval(() => document.hidden || refresh(), POLL_MS);
  }, []);
  if (error || address.page === "sign-in") {
    return html`<${SignIn} code=${address.params.code} problem=${error?.status === 401 ? null : error} onDone=${refresh} />`;
  }
  if (!me || isOutdated) return html`<${Spinner} />`;
  return html`
    <${Me.Provider} value=${me}>
      <div class="frame">
        <${Menu} me=${me} current=${address.page} />
        <main><${Current} key=${address.page} ...${address} /></main>
      </div>
      <${Toasts} />
    <//>`;
}

function Menu({ me, current }) {
  const [isChanging, setChanging] = useState(false);
  const box = useRef();
  useKeys({ "/": () => box.current.focus() });
  const isOpen = (page) => me.permissions.includes(page.permission ?? "read") && !(page.unrestricted && me.is_restricted);
  const pages = Object.entries(PAGES).filter(([, page]) => page.icon && isOpen(page));
  function search(event) {
    event.preventDefault();
    go("search", { q: box.current.value });
    event.target.reset();
    box.current.blur();
  }
  const signOut = () => api("POST", "api/sign-out").then(() => location.replace(location.pathname));
  return html`
    <nav class="menu">
      <a class="brand" href="#/"><img src="icon.svg" alt="" />fincrime-graph</a>
      <form role="search" onSubmit=${search}>
        <input ref=${box} placeholder="Name or identifier" aria-label="Quick search" autocomplete="off" /><kbd>/</kbd>
      </form>
      ${pages.map(([name, { title, icon }]) => html`
        <a href=${link(name)} aria-current=${name === current ? "page" : null}>
          <svg viewBox="0 0 24 24" aria-hidden="true"><path d=${icon} /></svg>${title}
        </a>`)}
      <footer>
        <div><span>Business date</span><strong>${me.business_date}</strong></div>
        <div><span>${me.role}${me.is_redacted && " · redacted"}</span><strong><bdi>${me.user}</bdi></strong></div>
        <div class="row">
          <button onClick=${() => setChanging(true)}>Password</button><button onClick=${signOut}>Sign out</button>
        </div>
      </footer>
    </nav>
    ${isChanging && html`<${ChangePassword} onClose=${() => setChanging(false)} />`}`;
}

function Current({ page, params }) {
  const [{ View, error }, setState] = useState({});
  const [failure] = useErrorBoundary((error) => console.error(error));
  const isKnown = Object.hasOwn(PAGES, page);
  useEffect(() => {
    if (!isKnown) return;
    document.title = `${PAGES[page].title} · fincrime-graph`;
    import(`./pages/${page}.js`).then((module) => setState({ View: module.default }), (error) => setState({ error }));
  }, []);
  if (!isKnown) return html`<${Empty} title="There is no such page" />`;
  if (error || failure) return html`<${Problem} error=${error || failure} />`;
  return View ? html`<${View} params=${params} />` : html`<${Spinner} />`;
}

render(html`<${App} />`, document.body);
