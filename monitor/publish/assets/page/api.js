// Talks to the daemon. The token lives in this tab only, and is taken out of the address at once.
"use strict";

const PATIENCE = 8e3, GIVEN = embedded();

function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return;
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}

// A page that was opened with a password in its address may not fetch relative to that.
const urlOf = (path) => new URL(GIVEN.root + path, location.origin + location.pathname);

async function ask(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value);
  const reply = await fetch(urlOf(`${path}?${new URLSearchParams(given)}`), { signal: AbortSignal.timeout(PATIENCE) });
  if (!reply.ok) throw new Error(`it answered ${reply.status}`);
  return reply.json();
}

// Gives the status, and what to tell the operator if it was not simply done.
async function post(path, body, token) {
  try {
    const reply = await fetch(urlOf(path), {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(4 * PATIENCE),
    });
    return { status: reply.status, problem: reply.status === 200 ? "" : (await reply.json()).problem };
  } catch {
    return { status: 0, problem: "The daemon did not answer, so this may not have been done." };
  }
}

takeToken();
addEventListener("hashchange", takeToken);
