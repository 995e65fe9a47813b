// Talking to the server.
import { el } from "./dom.js";

const VISITOR = [...crypto.getRandomValues(new Uint8Array(16))]
  .map((byte) => byte.toString(16).padStart(2, "0"))
  .join("");
const headers = { "X-Visitor": VISITOR };
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

addEventListener("pagehide", () =>
  fetch("api/leave", { method: "POST", headers, keepalive: true }).catch(() => {}),
);

export const serverStatus = () =>
  fetch("api/status")
    .then(
      (reply) => reply.json(),
      () => ({}),
    )
    .catch(() => ({}));

/** One stay in a view. Once it is closed, nothing more is asked or drawn. */
export class Session {
  closed = false;

  close() {
    this.closed = true;
  }

  /** `restart` is called if the server has lost the work that a request is about. */
  channel(restart) {
    return new Channel(this, restart);
  }
}

/** A line to the server with one request under way at a time. Of those that wait, the newest wins. */
class Channel {
  status = el("p.status", { role: "status" });
  #busy = false;
  #next = null;

  constructor(session, restart) {
    this.session = session;
    this.restart = restart;
  }

  /** Resolves to the answer, or to null if the request failed or a newer one took its place. */
  ask(action, body = {}) {
    return new Promise((resolve) => {
      this.#next?.resolve(null);
      this.#next = { action, body, resolve };
      if (!this.#busy) this.#work();
    });
  }

  say(message, isError = false) {
    this.status.textContent = message;
    this.status.classList.toggle("error", isError);
  }

  async #work() {
    this.#busy = true;
    while (this.#next) {
      const { action, body, resolve } = this.#next;
      this.#next = null;
      const answer = await this.#persist(action, body);
      resolve(this.session.closed ? null : answer);
    }
    this.#busy = false;
  }

  /** Asks again through downloads and dropped connections, until something newer is wanted. */
  async #persist(action, body) {
    while (!this.session.closed) {
      const answer = await this.#once(action, body);
      if (!answer.wait) {
        this.say(answer.error ?? "", true);
        if (answer.gone) this.restart?.();
        return answer.error || answer.superseded ? null : answer;
      }
      this.say(answer.wait);
      await pause(answer.after ?? 150);
      if (this.#next) break;
    }
    return null;
  }

  async #once(action, body) {
    let waiting = true;
    const timer = setInterval(async () => {
      const { compiling } = await serverStatus();
      if (waiting) this.say(compiling ? "Compiling for this computer. This happens once…" : "Working…");
    }, 900);
    try {
      const reply = await fetch(`api/${action}`, {
        method: "POST",
        headers,
        body: body instanceof Blob ? body : JSON.stringify(body),
      });
      if (reply.status === 403) return { error: await reply.text() };
      return await (reply.headers.get("Content-Type") === "application/octet-stream"
        ? reply.blob()
        : reply.json());
    } catch {
      return { wait: "The connection to the lab is lost. Trying again…", after: 1000 };
    } finally {
      waiting = false;
      clearInterval(timer);
    }
  }
}
