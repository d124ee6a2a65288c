// What an operator can do. Each action is confirmed in a dialog that names its target, which cannot change under them.
"use strict";

const EVENT_ACTIONS = {
  ack: { verb: "Acknowledge", effect: "It stays open, and is marked as seen." },
  shelve: { verb: "Shelve", effect: "It stays open, and is set aside for a time.", duration: "8h" },
  unshelve: { verb: "Unshelve", effect: "It comes off the shelf." },
  found: { verb: "Record what was found", effect: "This becomes its outcome. An open event still clears only when the meters agree." },
  accept: { verb: "Accept as normal", effect: "It clears, and what is named here becomes normal. This can be undone for a day." },
  unaccept: { verb: "Undo accept", effect: "It is open again." },
};
const FOUND = { repaired: "Repaired", nothing_found: "Nothing found", meter_replaced: "Meter replaced" };
const input = (name, more) => el("input", { name, autocomplete: "off", ...more });

function actOnEvent(action, event) {
  const more = { accept: namedInFull, found: whatWasFound }[action]?.(event);
  confirmAction({ ...EVENT_ACTIONS[action], ...more, target: event.name, path: `api/events/${encodeURIComponent(event.id)}/${action}` });
}

// The daemon is told what was named, and refuses if the event has since become more than that.
function namedInFull({ kind, troubled, size, summary, includes }) {
  return {
    fields: el("div.scroll.named.stack", el("p", summary), includes.map((part) => el("p.note", part)),
      troubled.length > 0 && el("p", el("b", `${counted(troubled.length, "meter")}: `), troubled.join(", "))),
    values: () => ({ kind, meters: troubled, size }),
  };
}

function whatWasFound({ outcome }) {
  const radios = Object.keys(FOUND).map((value) => input("outcome", { type: "radio", value, required: true, checked: value === outcome }));
  return {
    fields: radios.map((radio) => el("label.choice", radio, FOUND[radio.value])),
    values: () => ({ outcome: radios.find((radio) => radio.checked).value }),
  };
}

function planMaintenance(tags) {
  const meters = input("meters", { defaultValue: tags.join("; "), required: true }), from = input("from", { value: "now" });
  const site = input("site", { type: "checkbox", onchange: () => (meters.disabled = site.checked) });
  // Untouched, the field stands for tags that may themselves hold a semicolon.
  const typed = () => (meters.value === meters.defaultValue ? tags : meters.value.split(";").map((tag) => tag.trim()).filter(Boolean));
  confirmAction({
    verb: "Begin maintenance", effect: "Work on these meters raises no alarm until it ends.", path: "api/maintenance", duration: "2h",
    fields: [el("label", "Meters, with ; between them", meters), el("label.choice", site, "The whole site"),
      el("label", "From", from, el("span.note", `Such as now, 08:00, tomorrow 08:00 or 2025-03-01 08:00, in ${zone} time.`))],
    values: () => ({ ...(site.checked ? { site: true } : { meters: typed() }), from: from.value }),
  });
}

function endMaintenance(id, target) {
  confirmAction({ verb: "End maintenance", target, effect: "The meters are watched again.", path: `api/maintenance/${encodeURIComponent(id)}/end` });
}

// `fields` are the action's own part of the dialog, and `values()` its own part of the request.
function confirmAction({ verb, target, effect, path, duration, fields, values }) {
  const lasts = duration && input("for", { value: duration, required: true });
  const by = input("by", { maxLength: 64, value: sessionStorage.getItem("by") ?? "" }), note = input("note", { maxLength: 500 });
  const token = input("token", { type: "password", value: sessionStorage.getItem("token") ?? "", pattern: "\\s*[!-~]+\\s*", required: true });
  const tokenField = el("label", { hidden: !!token.value }, "Token", token, el("span.note", "“mainswatch events CONFIG token” prints it."));
  const problem = el("p.toned.alarm", { role: "alert" }), go = el("button.main", verb);
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = el("dialog", { onclose: () => dialog.remove() }, el("form.stack", { onsubmit },
    el("h3", verb), target && el("p", el("b", target)), el("p.muted", effect), fields,
    lasts && el("label", "For, such as 30m, 8h or 2d", lasts),
    el("label", "Your name", by), el("label", "Note", note), tokenField, problem, el("div.bar", go, cancel)));

  async function onsubmit(submission) {
    submission.preventDefault();
    go.disabled = true;
    const reply = await post(typeof path === "function" ? path() : path, { by: by.value, note: note.value, for: lasts?.value.trim(), ...values?.() }, token.value.trim());
    sessionStorage.setItem("by", by.value);
    if (reply.status === 401) {
      sessionStorage.removeItem("token");
      [tokenField.hidden, token.value] = [false, ""];
    } else sessionStorage.setItem("token", token.value.trim());
    say(problem, capital(reply.problem));
    go.disabled = reply.status === 202; // it is stored, and must not be sent twice
    if (go.disabled) say(cancel, "Close");
    if (reply.status === 200) dialog.close();
    refresh();
  }

  document.body.append(dialog);
  dialog.showModal();
}

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
