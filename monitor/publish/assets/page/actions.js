// What an operator can do. Each action is confirmed in a dialog that names its target, which cannot change under them.
"use strict";

const EVENT_ACTIONS = {
  ack: { verb: "Acknowledge", effect: "It stays open, and is marked as seen." },
  shelve: { verb: "Shelve", effect: "It stays open, and is set aside for a time.", duration: "8h" },
  unshelve: { verb: "Unshelve", effect: "It asks for attention again." },
  accept: { verb: "Accept as normal", effect: "It clears, and what the meters now read becomes normal. This cannot be undone." },
};

function actOnEvent(action, event) {
  confirmAction({
    ...EVENT_ACTIONS[action],
    target: `${event.title}: ${event.subject}`,
    path: `api/events/${encodeURIComponent(event.id)}/${action}`,
  });
}

function planMaintenance(tags) {
  confirmAction({ verb: "Begin maintenance", effect: "Work on these meters raises no alarm until it ends.", path: "api/maintenance", duration: "2h", tags });
}

function endMaintenance(id, target) {
  confirmAction({ verb: "End maintenance", target, effect: "The meters are watched again.", path: `api/maintenance/${encodeURIComponent(id)}/end` });
}

function confirmAction({ verb, target, effect, path, duration, tags }) {
  const input = (name, more) => el("input", { name, autocomplete: "off", ...more });
  const meters = tags && input("meters", { value: tags.join("; "), required: true });
  const site = tags && input("site", { type: "checkbox", onchange: () => (meters.disabled = site.checked) });
  const start = tags && input("start", { placeholder: "now, or such as 2025-03-01T08:00Z" });
  const lasts = duration && input("for", { value: duration, required: true });
  const by = input("by", { maxLength: 64, value: sessionStorage.getItem("by") ?? "" }), note = input("note", { maxLength: 500 });
  const token = input("token", { type: "password", value: sessionStorage.getItem("token") ?? "", pattern: "\\s*[!-~]+\\s*", required: true });
  const tokenField = el("label", { hidden: !!token.value }, "Token", token, el("span.note", "“mainswatch events CONFIG token” prints it."));
  const problem = el("p.toned.alarm", { role: "alert" }), go = el("button.main", verb);
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = el("dialog", { onclose: () => dialog.remove() }, el("form.stack", { onsubmit },
    el("h3", verb), target && el("p", el("b", target)), el("p.muted", effect),
    tags && [el("label", "Meters, with ; between them", meters), el("label", site, "The whole site"), el("label", "From", start)],
    lasts && el("label", "For, such as 30m, 8h or 2d", lasts),
    el("label", "Your name", by), el("label", "Note", note), tokenField, problem, el("div.bar", go, cancel)));

  function scope() {
    const typed = meters.value === meters.defaultValue ? tags : meters.value.split(";").map((tag) => tag.trim()).filter(Boolean);
    return { ...(site.checked ? { site: true } : { meters: typed }), start: start.value.trim() || undefined };
  }

  async function onsubmit(submission) {
    submission.preventDefault();
    go.disabled = true;
    const body = { by: by.value, note: note.value, for: lasts?.value.trim(), ...(tags && scope()) };
    const reply = await post(path, body, token.value.trim());
    sessionStorage.setItem("by", by.value);
    if (reply.status === 401) {
      sessionStorage.removeItem("token");
      [tokenField.hidden, token.value] = [false, ""];
    } else sessionStorage.setItem("token", token.value.trim());
    say(problem, reply.problem);
    go.disabled = reply.status === 202; // it is stored, and must not be sent twice
    if (go.disabled) say(cancel, "Close");
    if (reply.status === 200) dialog.close();
    refresh();
  }

  if (meters) meters.defaultValue = meters.value; // untouched, it stands for tags that may themselves hold a ;
  document.body.append(dialog);
  dialog.showModal();
}
