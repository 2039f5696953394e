// Calls to the REST API.
import { useCallback, useContext, useEffect, useState, createContext } from "./vendor/preact-htm.js";

/** The answer of /api/me. */
export const Me = createContext(null);

export function queryString(params = {}) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const pairs = given.flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

// A page asks by itself too, which must not keep the sign-in of an unattended desk alive.
const UNATTENDED_MS = 60000;
let touchedAt = Date.now();
for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, () => (touchedAt = Date.now()), { capture: true, passive: true });

/** Throws an Error with the server's message and `status`. Paths are relative, so a proxy can add a prefix. */
export async function request(method, path, { params, body, signal } = {}) {
  const unattended = Date.now() - touchedAt > UNATTENDED_MS && { "X-Unattended": "true" };
  const response = await fetch(path + queryString(params), {
    method,
    signal,
    headers: { "X-Requested-With": "workbench", "Content-Type": "application/json", ...unattended },
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch(() => {
    throw new Error("The workbench cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && !path.startsWith("api/me")) dispatchEvent(new Event("signed-out"));
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export async function api(method, path, options) {
  const response = await request(method, path, options);
  return response.status === 204 ? null : response.json();
}

/** Loads now, when the arguments change and when a new date is published. A null path loads nothing. */
export function useApi(path, params) {
  const { publication } = useContext(Me);
  const address = path && path + queryString(params);
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    if (!address) return;
    const control = new AbortController();
    const settle = (result) => control.signal.aborted || setState({ address, round, ...result });
    api("GET", address, { signal: control.signal }).then((data) => settle({ data }), (error) => settle({ error }));
    return () => control.abort();
  }, [address, round, publication]);
  const reload = useCallback(() => setRound((last) => last + 1), []);
  // The answer for another address must never pass for this one's.
  const { data, error } = state.address === address ? state : {};
  return { data, error, reload, isReloading: state.round !== round, earlier: state.data };
}
