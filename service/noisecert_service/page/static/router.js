// Shows the view that the address names. An address is #/PLACE, with an optional /ID and ?QUERY.

const views = new Map();
let leaving = new AbortController();

// `open` is called at each visit with { id, query, signal }. The signal is aborted when the visit ends.
export function addView(address, { title, node, open = () => {} }) {
  views.set(address, { title, node, open });
}

export function setTitle(title) {
  document.title = `${title} · noisecert`;
}

function route() {
  leaving.abort();
  leaving = new AbortController();
  const [, place = "", id, query] = location.hash.match(/^#\/([^/?]*)\/?([^?]+)?\??(.*)$/) ?? [];
  const address = views.has(`#/${place}`) ? `#/${place}` : "#/";
  const view = views.get(address);
  for (const { node } of views.values()) node.hidden = node !== view.node;
  for (const link of document.querySelectorAll("nav a")) {
    if (link.hash === address) link.setAttribute("aria-current", "page");
    else link.removeAttribute("aria-current");
  }
  setTitle(view.title);
  view.open({ id, query: new URLSearchParams(query), signal: leaving.signal });
  view.node.querySelector("h1").focus();
  scrollTo(0, 0);
}

export function startRouting() {
  addEventListener("hashchange", route);
  route();
}
