// Adds to pages that work without it: the theme, tooltips, arrow keys in charts, live parts, and errors in place.
"use strict";

const root = document.documentElement;
root.classList.add("scripted");
root.dataset.theme = localStorage.getItem("theme") ?? "";

/**
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
function nearest(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/** @param {Event} event */
function switchTheme(event) {
  if (!nearest(event, "#theme")) return;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

const tip = Object.assign(document.createElement("div"), { id: "tip", hidden: true });

/** @param {Event} event */
function showTip(event) {
  const point = nearest(event, ".point");
  tip.hidden = !point;
  if (!point) return;
  // The browser would show the title as well, a second later.
  const title = point.querySelector("title");
  if (title) point.setAttribute("aria-label", title.textContent ?? "");
  title?.remove();
  tip.textContent = point.getAttribute("aria-label");
  const { left, right, top, bottom } = point.getBoundingClientRect();
  const x = (left + right - tip.offsetWidth) / 2;
  tip.style.left = `${Math.max(8, Math.min(x, root.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${top > tip.offsetHeight + 16 ? top - tip.offsetHeight - 8 : bottom + 8}px`;
}

/** @param {KeyboardEvent} event */
function stepThroughChart(event) {
  if (event.key === "Escape") tip.hidden = true;
  const points = [...(nearest(event, ".control, .lane")?.querySelectorAll("a.point") ?? [])];
  const at = points.findIndex((point) => point === event.target);
  const last = points.length - 1;
  const to = { ArrowLeft: at < 0 ? last : at - 1, ArrowRight: at < 0 ? last : at + 1, Home: 0, End: last }[event.key];
  const next = to === undefined ? undefined : points[to];
  if (!(next instanceof SVGElement)) return;
  event.preventDefault();
  next.focus();
}

/** @param {Response} response */
async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** The token is kept for this tab and this origin. A cookie would go to every port of the host. */
function fillInToken() {
  const token = sessionStorage.getItem("token");
  for (const label of token ? document.querySelectorAll("label.token") : []) {
    Object.assign(label, { hidden: true });
    Object.assign(label.querySelector("input") ?? {}, { value: token });
  }
}

/** @param {SubmitEvent} event */
async function act(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  const body = new URLSearchParams();
  new FormData(form, event.submitter).forEach((value, name) => body.append(name, String(value)));
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  const token = body.get("token");
  if (response?.ok) {
    if (token) sessionStorage.setItem("token", token);
    return location.reload();
  }
  if (response?.status === 401) {
    sessionStorage.removeItem("token");
    form.querySelector("label.token")?.removeAttribute("hidden");
  }
  const message = response && (await parse(response)).getElementById("problem")?.textContent;
  Object.assign(form.querySelector(".problem") ?? {}, { hidden: false, textContent: message ?? "The daemon does not answer." });
}

/** What each live part was when it came. @type {Map<string, string>} */
const served = new Map();

/** @param {Element} element */
function tag(element) {
  return element.getAttribute("href") ?? element.getAttribute("aria-label") ?? element.outerHTML;
}

/** @param {Document} page */
function swapLiveParts(page) {
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    if (!shown) return location.reload();
    if (served.get(fresh.id) === fresh.outerHTML) continue;
    const focused = shown.contains(document.activeElement) ? document.activeElement : null;
    // Not from under someone who is typing, choosing or selecting.
    if (focused?.matches("input, select") || (!getSelection()?.isCollapsed && getSelection()?.containsNode(shown, true))) continue;
    served.set(fresh.id, fresh.outerHTML);
    shown.replaceWith(fresh);
    const twin = [...fresh.querySelectorAll("a, button, [tabindex]")].find((other) => focused && tag(other) === tag(focused));
    if (twin instanceof HTMLElement || twin instanceof SVGElement) twin.focus({ preventScroll: true });
  }
  fillInToken();
}

/** @param {Document} page The latest, which says whether to go on. */
function keepLive(page) {
  const seconds = Number(page.getElementById("main")?.dataset.refresh);
  if (!seconds) return;
  setTimeout(async () => {
    if (document.hidden) return keepLive(page);
    const fresh = await fetch(location.href).then((response) => (response.ok ? parse(response) : null)).catch(() => null);
    Object.assign(document.getElementById("offline") ?? {}, { hidden: fresh !== null });
    if (fresh) swapLiveParts(fresh);
    keepLive(fresh ?? page);
  }, 1000 * seconds);
}

const narrow = matchMedia("(width < 680px)");

function foldFilters() {
  document.querySelectorAll(".folding").forEach((filters) => filters.toggleAttribute("open", !narrow.matches));
}

narrow.addEventListener("change", foldFilters);
document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("[data-live]").forEach((part) => served.set(part.id, part.outerHTML));
  document.body.append(tip);
  foldFilters();
  fillInToken();
  keepLive(document);
});
document.addEventListener("click", switchTheme);
document.addEventListener("pointerover", showTip);
document.addEventListener("focusin", showTip);
document.addEventListener("scroll", () => (tip.hidden ||= !document.activeElement?.matches(".point")));
document.addEventListener("keydown", stepThroughChart);
document.addEventListener("submit", act);
