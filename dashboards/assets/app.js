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

/** Whether the latest pointer was a finger, which cannot hover. */
let isTouch = false;

/** @param {Element | null} point */
function showTip(point) {
  document.querySelector(".touched")?.classList.remove("touched");
  tip.hidden = !point;
  if (!point) return;
  // The browser would show the title as well, a second later.
  const title = point.querySelector("title");
  if (title) point.setAttribute("aria-label", title.textContent ?? "");
  title?.remove();
  tip.textContent = point.getAttribute("aria-label");
  const href = point.getAttribute("href");
  if (isTouch && href) tip.append(Object.assign(document.createElement("a"), { href, textContent: "Open" }));
  point.classList.toggle("touched", isTouch);
  const { left, right, top, bottom } = point.getBoundingClientRect();
  const x = (left + right - tip.offsetWidth) / 2;
  tip.style.left = `${Math.max(8, Math.min(x, root.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${top > tip.offsetHeight + 16 ? top - tip.offsetHeight - 8 : bottom + 8}px`;
}

/** @param {PointerEvent} event */
function followPointer(event) {
  isTouch = event.pointerType === "touch";
  if (nearest(event, "#tip")) return;
  // A finger's events all go to the element that it first touched.
  showTip(document.elementFromPoint(event.clientX, event.clientY)?.closest(".point") ?? null);
}

/** A tap on a chart shows the value, and only the link in the tip leaves the page. @param {Event} event */
function holdTap(event) {
  const point = isTouch ? nearest(event, ".point") : null;
  if (!point) return;
  event.preventDefault();
  showTip(point);
}

/** @param {KeyboardEvent} event */
function stepThroughChart(event) {
  isTouch = false;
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

const TIMEOUT_S = 10;

/**
 * Asks the daemon for a page. `problem` says why that failed, and `status` is 0 if there was no answer.
 * @param {string | URL} address
 * @param {RequestInit} options
 * @returns {Promise<{page?: Document, problem?: string, status: number}>}
 */
async function ask(address, options = {}) {
  try {
    const response = await fetch(address, { ...options, signal: AbortSignal.timeout(1000 * TIMEOUT_S) });
    const { status } = response;
    // An action answers with a redirect, which is not followed.
    if (response.type === "opaqueredirect") return { status };
    if (response.headers.get("content-type") === "application/json") {
      return { status, problem: `The daemon refuses: ${(await response.json()).message}.` };
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok) return { status, page };
    return { status, problem: page.getElementById("problem")?.textContent ?? `The daemon answers with the status ${status}.` };
  } catch (error) {
    const isLate = error instanceof DOMException && error.name === "TimeoutError";
    return { status: 0, problem: isLate ? `The daemon has not answered in ${TIMEOUT_S} seconds.` : "The daemon cannot be reached." };
  }
}

/** Tells the other tabs that the token has changed, so that none keeps the old one. */
const tabs = new BroadcastChannel("driftgate-token");

function forgetToken() {
  sessionStorage.removeItem("token");
  for (const label of document.querySelectorAll("label.token")) {
    Object.assign(label, { hidden: false });
    Object.assign(label.querySelector("input") ?? {}, { value: "" });
  }
}

/** An admin's token is kept for this tab and this origin. A cookie would go to every port of the host. */
function fillInToken() {
  const token = sessionStorage.getItem("token");
  if (!token) return;
  if (!document.querySelector("#account[data-admin]")) return forgetToken();
  for (const label of document.querySelectorAll("label.token")) {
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
  event.submitter?.setAttribute("disabled", "");
  const { problem, status } = await ask(form.action, { method: "POST", body, redirect: "manual" });
  if (!problem) {
    if (/\/log(in|out)$/.test(form.action)) {
      forgetToken();
      tabs.postMessage("changed");
    }
    const token = body.get("token");
    if (token) sessionStorage.setItem("token", token);
    return location.reload();
  }
  event.submitter?.removeAttribute("disabled");
  if ((status === 401 || status === 403) && form.querySelector("label.token")) forgetToken();
  const textContent = status ? problem : `${problem} Load the page again to see whether this took effect.`;
  Object.assign(form.querySelector(".problem") ?? {}, { hidden: false, textContent });
}

/** What each live part was when it came. @type {Map<string, string>} */
const served = new Map();

/** @param {Element} element */
function tag(element) {
  return element.getAttribute("href") ?? element.getAttribute("aria-label") ?? element.outerHTML;
}

/** @param {Document} page */
function swapLiveParts(page) {
  // Someone who has scrolled to the steps keeps their place, however much grows above them.
  const isInView = (/** @type {Element} */ step) => scrollY > 0 && step.getBoundingClientRect().top >= 0 && step.getBoundingClientRect().top < innerHeight / 2;
  const anchor = [...document.querySelectorAll(".steps > [id]")].find(isInView);
  const top = anchor?.getBoundingClientRect().top ?? 0;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(fresh.id);
    if (!shown) return location.reload();
    if (served.get(fresh.id) === fresh.outerHTML) continue;
    const focused = shown.contains(document.activeElement) ? document.activeElement : null;
    // Not from under someone who is typing, choosing, selecting, or waiting for an action.
    if (focused?.matches("input, select") || shown.querySelector("form button:disabled") || (!getSelection()?.isCollapsed && getSelection()?.containsNode(shown, true))) continue;
    served.set(fresh.id, fresh.outerHTML);
    shown.replaceWith(fresh);
    const twin = [...fresh.querySelectorAll("a, button, [tabindex]")].find((other) => focused && tag(other) === tag(focused));
    if (twin instanceof HTMLElement || twin instanceof SVGElement) twin.focus({ preventScroll: true });
  }
  const moved = anchor && document.getElementById(anchor.id);
  if (moved) scrollBy(0, moved.getBoundingClientRect().top - top);
  fillInToken();
}

/** Brings the filters' choices up to date, and keeps what has been chosen. @param {Document} page */
function renewChoices(page) {
  const fresh = page.querySelectorAll(".filters select");
  document.querySelectorAll(".filters select").forEach((select, at) => {
    if (!(select instanceof HTMLSelectElement) || select === document.activeElement) return;
    if (!fresh[at] || fresh[at].innerHTML === select.innerHTML) return;
    const { value } = select;
    select.replaceChildren(...fresh[at].children);
    select.value = value;
  });
}

/** @param {string | undefined} problem Why the page cannot be refreshed, if it cannot. @param {number} status */
function tellOffline(problem, status) {
  const notice = document.getElementById("offline");
  if (!notice) return;
  notice.hidden = !problem;
  const cause = status === 401 ? "The daemon no longer takes this browser's token: it was revoked, or you signed out." : problem;
  notice.textContent = problem ? `${cause} This page may be out of date. ` : "";
  if (status !== 401) return;
  if (sessionStorage.getItem("token")) forgetToken();
  notice.append(Object.assign(document.createElement("a"), { href: location.pathname + location.search, textContent: "Sign in", onclick: () => location.reload() }));
}

/** @param {number} seconds How long to wait, or NaN if the page is no longer live. */
function keepLive(seconds) {
  if (!seconds) return;
  setTimeout(async () => {
    if (document.hidden) return keepLive(seconds);
    const address = new URL(location.href);
    // A list that grows keeps its first row, so that nothing moves under the reader.
    const first = document.querySelector("[data-first]")?.getAttribute("data-first");
    if (first) address.searchParams.set("first", first);
    const { page, problem, status } = await ask(address);
    tellOffline(problem, status);
    if (!page) return keepLive(seconds);
    document.title = page.title;
    renewChoices(page);
    swapLiveParts(page);
    keepLive(refreshOf(page));
  }, 1000 * seconds);
}

/** @param {Document} page */
function refreshOf(page) {
  return Number(page.getElementById("main")?.dataset.refresh);
}

/** A range and a pair of dates are two ways to say one thing, so choosing one clears the other. @param {Event} event */
function keepOneRange(event) {
  const field = event.target;
  if (field instanceof HTMLSelectElement && field.name === "since" && field.value) {
    field.form?.querySelectorAll("input[name=since], input[name=until]").forEach((date) => Object.assign(date, { value: "" }));
  } else if (field instanceof HTMLInputElement && field.name === "since" && field.value) {
    const range = field.form?.querySelector("select[name=since]");
    if (!(range instanceof HTMLSelectElement)) return;
    range.value = "";
    range.options[0].text = "By date";
  }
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
  keepLive(refreshOf(document));
});
document.addEventListener("click", switchTheme);
document.addEventListener("click", holdTap);
document.addEventListener("pointerdown", followPointer);
document.addEventListener("pointermove", followPointer);
document.addEventListener("focusin", (event) => isTouch || showTip(nearest(event, ".point")));
document.addEventListener("change", keepOneRange);
tabs.addEventListener("message", () => {
  forgetToken();
  location.reload();
});
document.addEventListener("scroll", () => (tip.hidden ||= isTouch || !document.activeElement?.matches(".point")));
document.addEventListener("keydown", stepThroughChart);
document.addEventListener("submit", act);
