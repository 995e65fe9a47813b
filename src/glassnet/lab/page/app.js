// Shows the view that the address names.
import { el } from "./dom.js";
import { Session } from "./server.js";
import { readSettings } from "./settings.js";

const VIEWS = ["neuron", "playground", "digits", "transformer", "exercises"];
const main = document.querySelector("main");
let session;

async function show() {
  const asked = location.hash.slice(1).split("?")[0];
  const name = VIEWS.includes(asked) ? asked : VIEWS[0];
  session?.close();
  const mine = (session = new Session());
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  try {
    const view = await import(`./views/${name}.js`);
    if (mine.closed) return;
    const settings = readSettings(name, view.defaults, mine);
    const intro = el("div.intro", el("h1", view.title), view.intro);
    document.title = `${view.title} · glassnet lab`;
    main.replaceChildren(intro, ...view.build(settings, mine));
  } catch (error) {
    main.replaceChildren(
      el(
        "p.status.error",
        `Cannot open this view (${error.message}). Is the lab still running? Reload to try again.`,
      ),
    );
  }
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
document.querySelector("#theme").onclick = () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = dark ? "light" : "dark"));
};
addEventListener("hashchange", show);
show();
