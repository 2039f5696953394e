// Signing in, and changing one's password.
import { html, useEffect, useState } from "./vendor/preact-htm.js";
import { api } from "./api.js";
import { Dialog, Field, Problem, replace, toast } from "./ui.js";

export function SignIn({ code, problem, onDone }) {
  const [error, setError] = useState(null);
  async function send(path, body) {
    try {
      await api("POST", path, { body });
      await onDone();
      if (location.hash.startsWith("#/sign-in")) replace("");
    } catch (error) {
      setError(error);
    }
  }
  useEffect(() => void (code && send("api/sign-in/link", { code })), [code]);
  function submit(event) {
    event.preventDefault();
    send("api/sign-in", Object.fromEntries(new FormData(event.target)));
  }
  return html`
    <form class="sign-in card stack" onSubmit=${submit}>
      <div class="brand"><img src="icon.svg" alt="" />fincrime-graph</div>
      <h1>Sign in</h1>
      <${Field} label="User"><input name="user" autocomplete="username" autofocus required /><//>
      <${Field} label="Password"><input name="password" type="password" autocomplete="current-password" required /><//>
      <${Problem} error=${error ?? problem} />
      <button class="primary">Sign in</button>
      <p class="muted">No password? Whoever runs the workbench sets one with <code>fcg user password</code>.</p>
    </form>`;
}

export function ChangePassword({ onClose }) {
  const change = (body) => api("PUT", "api/me/password", { body }).then(() => toast("Your password is changed."));
  return html`
    <${Dialog} title="Change your password" onSubmit=${change} onClose=${onClose}>
      <${Field} label="Current password"><input name="password" type="password" autocomplete="current-password" required /><//>
      <${Field} label="New password"><input name="new_password" type="password" autocomplete="new-password" required /><//>
    <//>`;
}
