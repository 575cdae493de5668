// Sends each form without leaving its page, so that no refusal, fault or ended sign-in loses what was typed or chosen.
// What was typed is also kept in this tab's storage for whoever typed it, until they sign out or close the tab.
"use strict";
{
  // These tie a form to one showing of one state. They return with what was typed, so that a form that comes back
  // is recorded only once, and is refused if the ledger has moved on.
  const BINDING = ["once", "basis", "seen"];
  const UNREACHABLE = "The server could not be reached.";

  const main = () => document.querySelector("main");
  const forms = () => [...document.querySelectorAll("form[method=post]")];
  const actionOf = (form) => form.getAttribute("action");
  const formFor = (action) => forms().find((form) => actionOf(form) === action);
  // Such a form, like the one that asks for a signature, finishes what another began.
  const continues = (form) => "continues" in form.dataset;
  const recordsNothing = (form) => "recordsNothing" in form.dataset;
  const element = (tag, properties, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };
  let sending = false;
  let begun = null;
  let answerState = null;

  // Keeping what was typed

  function storage(use) {
    try {
      return use(sessionStorage);
    } catch {
      return null; // Storage is off or full. The page itself still holds what was typed.
    }
  }

  function keyOf(action) {
    const query = new URLSearchParams(location.search);
    for (const pager of document.querySelectorAll("[data-parameter]")) query.delete(pager.dataset.parameter);
    return JSON.stringify([location.pathname, `${query}`, action]);
  }

  const kept = (action) => storage((store) => JSON.parse(store.getItem(keyOf(action))));
  const forget = (action) => storage((store) => store.removeItem(keyOf(action)));
  const put = (action, entry) => storage((store) => store.setItem(keyOf(action), JSON.stringify(entry)));

  function keep(form, more = {}) {
    const takesInput = form.querySelector("input:not([type=hidden]), select, textarea");
    if (!main().dataset.person || !takesInput || continues(form) || "unkept" in form.dataset) return;
    const entries = [...new FormData(form)].filter(([name]) => name !== "csrf");
    const values = Object.fromEntries(entries.filter(([, value]) => typeof value === "string"));
    const files = entries.map(([name, value]) => [name, value.name]).filter(([, file]) => file);
    put(actionOf(form), { values, files, ...more });
  }

  function markSent(action) {
    const entry = kept(action);
    if (entry) put(action, { ...entry, sent: true });
  }

  function fill(form, { values, files }) {
    const elsewhere = new Map(Object.entries(values));
    for (const control of form.querySelectorAll("input[name], select[name], textarea[name]")) {
      const value = values[control.name];
      const before = [control.value, control.checked].join();
      elsewhere.delete(control.name);
      if (control.type === "checkbox" || (control.type === "radio" && value !== undefined)) {
        control.checked = control.value === value && !control.disabled;
      } else if (control.type === "file") {
        control.required ||= !recordsNothing(form) && files.some(([name]) => name === control.name);
      } else if (value !== undefined && (control.type !== "hidden" || BINDING.includes(control.name))) {
        control.value = value;
      }
      const changed = control.type === "file" ? control.required : before !== [control.value, control.checked].join();
      if (changed) control.closest("details")?.setAttribute("open", "");
    }
    // Choices that were made on other pages of a long list are sent with this one's.
    const paged = [...elsewhere].filter(([name, value]) => value && form.dataset.paged && name.startsWith(form.dataset.paged));
    form.append(...paged.map(([name, value]) => element("input", { type: "hidden", name, value })));
    return paged.length;
  }

  function explain(form, { sent, files }, offPage) {
    const lost = files.length ? ` Choose ${files.map(([, name]) => name).join(", ")} again.` : "";
    const state = sent ? "This form was already sent. Sent again as it is, it records nothing more." : `What you entered is kept${offPage ? `, with ${offPage} on other pages` : ""}.`;
    const afresh = element("button", { type: "button", className: "small" }, "Start afresh");
    afresh.addEventListener("click", () => {
      forget(actionOf(form));
      location.reload();
    });
    form.prepend(element("p", { className: "note kept" }, `${state}${lost} `, afresh));
  }

  function restore({ back = false, except = null } = {}) {
    for (const form of forms().filter((form) => actionOf(form) !== except)) {
      const entry = kept(actionOf(form));
      if (entry?.sent && !back) forget(actionOf(form));
      else if (entry) {
        explain(form, entry, fill(form, entry));
        form.dispatchEvent(new Event("restored", { bubbles: true }));
        if (entry.answered && !entry.sent && recordsNothing(form)) form.requestSubmit();
      }
    }
  }

  function claimStorage() {
    const { person } = main().dataset;
    storage((store) => {
      if (person && store.getItem("person") !== person) store.clear();
      if (person) store.setItem("person", person);
    });
  }

  // Sending

  function warn(...words) {
    document.getElementById("fault")?.remove();
    const note = element("p", { id: "fault", className: "note propolis", role: "alert" }, ...words);
    main().querySelector(".heading").after(note);
    bringUp(note);
  }

  function bringUp(target) {
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  function show(page) {
    document.title = page.title;
    document.body.className = page.body.className;
    document.body.replaceChildren(...page.body.childNodes);
    // Scripts that a parser made never run.
    for (const script of document.body.querySelectorAll("script[src]")) {
      script.replaceWith(element("script", { src: script.getAttribute("src") }));
    }
    htmx.process(document.body);
    bringUp(main().querySelector("[role=alert]:not([hidden]), [role=status]") ?? main().querySelector("h1"));
  }

  function returnFiles(old, form) {
    const note = form.querySelector("[data-dropped]");
    for (const name of note?.dataset.dropped.split(" ") ?? []) {
      form.elements.namedItem(name).files = old.elements.namedItem(name).files;
    }
    note?.remove();
  }

  // An answer on a page of its own, such as a new token, has no address. Back from it loads the form's page again.
  function leaveAnswer({ state }) {
    if (state !== answerState && location.hash !== "#main") location.reload();
  }

  async function post(form, button) {
    const data = new FormData(form, button);
    const answer = await fetch((button?.getAttribute("formaction") ?? actionOf(form)) + location.search, {
      method: "POST",
      headers: { "verdict-script": "yes" },
      body: form.enctype === "multipart/form-data" ? data : new URLSearchParams(data),
    });
    return [answer, new DOMParser().parseFromString(await answer.text(), "text/html")];
  }

  // Resolves to whether the browser is leaving the page.
  async function send(form, button) {
    if (!continues(form)) begun = actionOf(form);
    const action = begun;
    keep(form);
    const [answer, page] = await post(form, button).catch(() => []);
    if (answer?.status === 204) {
      markSent(action);
      if (action === "/sign-out") storage((store) => store.clear());
      location.assign(answer.headers.get("location"));
      return true;
    }
    const name = page?.querySelector("main")?.dataset.page;
    if (!name) {
      const files = form.querySelector("[type=file]") ? " A file that was changed since it was chosen must be chosen again." : "";
      warn(`${UNREACHABLE} Send the form again: it is never recorded twice.${files}`);
    } else if (name === "problem") {
      warn(...page.querySelector("[role=alert]").childNodes);
    } else {
      const samePage = name === main().dataset.page;
      if (!samePage) history.pushState((answerState = Math.random()), "");
      show(page);
      const again = formFor(action);
      if (answer.ok && !again && !forms().some(continues)) markSent(action);
      restore({ except: action });
      if (again) {
        returnFiles(form, again);
        keep(again, { answered: answer.ok });
      }
      document.body.dispatchEvent(new Event("shown", { bubbles: true }));
      if (!samePage) addEventListener("popstate", leaveAnswer);
    }
    return false;
  }

  function setSending(now) {
    sending = now;
    main().ariaBusy = now;
  }

  document.addEventListener("submit", async (event) => {
    if (event.target.getAttribute("method") !== "post") return;
    event.preventDefault();
    if (sending) return;
    setSending(true);
    let leaving = false;
    try {
      leaving = await send(event.target, event.submitter);
    } finally {
      setSending(leaving);
    }
  });
  document.addEventListener("input", ({ target: { form } }) => forms().includes(form) && keep(form));
  document.addEventListener("htmx:afterSwap", () => restore());
  document.addEventListener("htmx:sendError", () => warn(`${UNREACHABLE} Try again.`));
  addEventListener("pageshow", ({ persisted }) => persisted && setSending(false));

  claimStorage();
  restore({ back: performance.getEntriesByType("navigation")[0]?.type === "back_forward" });
}
