// A view's settings live in the address, so that a link shows what its sender saw.

export function readSettings(view, defaults, session) {
  const given = new URLSearchParams(location.hash.split("?")[1]);
  const values = { ...defaults };
  for (const [key, usual] of Object.entries(defaults)) {
    if (!given.has(key)) continue;
    const value = typeof usual === "number" ? Number(given.get(key)) : given.get(key);
    if (typeof value === "string" || Number.isFinite(value)) values[key] = value;
  }

  let timer; // browsers limit how often the address may change
  const write = () => {
    const changed = Object.entries(values).filter(([key, value]) => value !== defaults[key]);
    if (!session.closed)
      history.replaceState(null, "", `#${view}${changed.length ? "?" : ""}${new URLSearchParams(changed)}`);
  };
  return new Proxy(values, {
    set(target, key, value) {
      target[key] = value;
      clearTimeout(timer);
      timer = setTimeout(write, 250);
      return true;
    },
  });
}
