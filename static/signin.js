// The sign-in form stands at the address that was asked for, so a reload leads on to it, view and all.

import { ROOT, get, messageOf, post } from "./api.js";
import { byId } from "./dom.js";

const form = /** @type {HTMLFormElement} */ (byId("signin"));
const onInvitation = location.pathname.endsWith("/signin");
const goOn = () => (onInvitation ? location.replace(ROOT) : location.reload());

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const pasted = String(new FormData(form).get("invitation")).trim();
  const token = pasted.match(/token=([\w-]+)/)?.[1] ?? pasted;
  post("signin", { token }).then(goOn, (error) => (byId("why").textContent = messageOf(error)));
});

// The invitation may be opened in another tab.
if (!onInvitation) setInterval(() => get("api/me").then(goOn, () => {}), 2000);
