// Every page works without this file. It adds live updates, confirmations, the theme and shortcuts.
"use strict";

const REFRESH_MS = 2500;
const root = document.documentElement;
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// A browser may refuse storage, and then a choice lasts only for this page.
function remembered(name, value) {
  try {
    if (value) localStorage.setItem(`tenure-${name}`, value);
    return localStorage.getItem(`tenure-${name}`);
  } catch {
    return value;
  }
}

// This runs before the first paint, so the other theme never flashes.
root.dataset.theme = remembered("theme") ?? "";

function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = remembered("theme", dark ? "light" : "dark");
}

function showLive(state) {
  one("#live").dataset.state = one("#live span").textContent = state;
}

let pointedAt = -Infinity;
document.addEventListener("pointermove", ({ timeStamp }) => (pointedAt = timeStamp));

// Replacing what someone is aiming at, reading, choosing from or typing into would lose their place.
function inUse(region) {
  const selection = getSelection();
  return (
    (region.matches(":hover") && performance.now() - pointedAt < REFRESH_MS) ||
    one(":checked:not(option), :active, :is(input:not([type=checkbox]), textarea):focus, [data-edited]", region) ||
    all("pre", region).some((block) => block.scrollTop) ||
    (!selection.isCollapsed && selection.containsNode(region, true))
  );
}

// The same for a control and its successor, so that the focus never lands on another row's button.
function identity(node) {
  const form = node.form && [node.form.getAttribute("action"), all("[type=hidden]", node.form).map((field) => field.value)];
  return JSON.stringify([node.tagName, node.id, node.getAttribute("href"), node.name, node.value, form]);
}

const served = new Map();

function replace(region, fresh) {
  if (served.get(region.id) === fresh.innerHTML) return;
  served.set(region.id, fresh.innerHTML);
  const twins = (node, within) => all(node.tagName, within).filter((other) => identity(other) === identity(node));
  const focused = region.contains(document.activeElement) && document.activeElement;
  const twin = focused && twins(focused, fresh)[twins(focused, region).indexOf(focused)];
  if (focused && !twin && focused.matches(":focus-visible")) return served.delete(region.id);
  for (const details of all("details[id]", region)) {
    one(`#${details.id}`, fresh)?.toggleAttribute("open", details.open);
  }
  const scrolled = all(".scroll, .tabs", region).map((box) => box.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  all(".scroll, .tabs", region).forEach((box, index) => (box.scrollLeft = scrolled[index] ?? 0));
  if (twin) twin.focus({ preventScroll: true });
}

async function refresh() {
  const paused = () => one("#live").dataset.state === "Paused" || document.hidden || one("dialog[open]");
  if (!paused()) {
    try {
      const response = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(15000) });
      if (response.status === 401) return location.reload();
      if (!response.ok || response.redirected) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!paused()) {
        for (const region of all("[data-live]")) {
          const fresh = page.getElementById(region.id);
          if (fresh && !inUse(region)) replace(region, fresh);
        }
        showSelection();
        showLive("Live");
      }
    } catch {
      if (!paused()) showLive("Out of date");
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

function showSelection() {
  const form = one("#bulk");
  if (!form) return;
  const boxes = all("[name=id]", form);
  const count = boxes.filter((box) => box.checked).length;
  const everything = one("[name=everything]", form).checked;
  one("#page-box").checked = count > 0 && count === boxes.length;
  one("#page-box").indeterminate = count > 0 && count < boxes.length;
  form.dataset.subject = everything ? "every job that matches, on all pages" : `${count} ${count === 1 ? "job" : "jobs"}`;
  one("#selected").textContent = count && !everything ? `${count} selected` : "This page";
  for (const button of all("button[name=action]", form)) button.disabled = !count && !everything;
}

document.addEventListener("change", ({ target }) => {
  if (target.id === "page-box") for (const box of all("[name=id]")) box.checked = target.checked;
  if (target.matches("[data-submit]")) target.form.requestSubmit();
  if (target.id === "task-choice") {
    one("#arguments").value = target.selectedOptions[0].dataset.example;
    one("#signature").textContent = target.selectedOptions[0].dataset.signature;
  }
  showSelection();
});

document.addEventListener("input", ({ target }) => {
  if (target.type !== "checkbox") target.dataset.edited = "";
});

let confirmed = false;
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? (one("[name=everything]:checked", form) && `${submitter.textContent.trim()} {}?`);
  if (!question || confirmed) return;
  event.preventDefault();
  one("#question").textContent = form.dataset.subject ? question.replace("{}", form.dataset.subject) : question;
  one("#agree").textContent = submitter.textContent.trim();
  one("#agree").onclick = () => {
    confirmed = true;
    form.requestSubmit(submitter);
    confirmed = false;
  };
  one("#confirm").showModal();
});

// An empty field would only clutter the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method === "get") for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title = `${new Date(target.dateTime).toLocaleString()} (${target.dateTime})`;
});

let previousKey;
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  const rows = all("main tbody tr");
  const row = target.closest("tr");
  if (previousKey === "g") all("nav a").find((link) => link.dataset.key === key)?.click();
  else if (key === "/" && one("#search")) event.preventDefault(), one("#search").focus();
  else if (key === "?") one("#shortcuts")?.showModal();
  else if (key === "j" || key === "k") rows[rows.indexOf(row) + (key === "j" ? 1 : -1)]?.querySelector("a")?.focus();
  else if (key === "x") row?.querySelector("[name=id]")?.click();
  previousKey = previousKey === "g" ? null : key;
});

document.addEventListener("DOMContentLoaded", () => {
  showSelection();
  one(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (!one("#theme")) return;
  one("#theme").hidden = one("#help").hidden = false;
  one("#theme").onclick = switchTheme;
  one("#help").onclick = () => one("#shortcuts").showModal();
  if (!one("[data-live]") || !("refreshes" in document.body.dataset)) return;
  one("#live").hidden = false;
  showLive(remembered("live") ?? "Live");
  one("#live").onclick = () => showLive(remembered("live", one("#live").dataset.state === "Paused" ? "Live" : "Paused"));
  setTimeout(refresh, REFRESH_MS);
});
