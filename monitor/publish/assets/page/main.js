// Refreshes a page by its `update`. Only a refresh that went through to its end counts as news: without one, the page says so.
"use strict";

const PERIOD = 2e3, SILENCE = 10e3;
const news = { at: Date.now(), problem: "", busy: false, again: false, timer: 0 };

function showVerdict({ level, headline, detail, warnings }, site = byId("site").textContent) {
  byId("status").className = `panel ${level}`;
  say(byId("site"), site);
  say(byId("headline"), headline);
  say(byId("detail"), detail);
  refill(byId("warnings"), warnings, () => warnings.map((warning) => el("li", warning)));
  document.title = `${headline} · ${site} · mainswatch`;
}

async function refresh() {
  news.again = news.busy;
  if (news.busy) return;
  news.busy = true;
  clearTimeout(news.timer);
  try {
    await update();
    Object.assign(news, { at: Date.now(), problem: "" });
  } catch (error) {
    news.problem = error.name === "TimeoutError" ? "it is not answering" : error.message;
    watch();
  }
  news.busy = false;
  news.timer = setTimeout(refresh, news.again ? 0 : PERIOD);
}

// Browsers slow a hidden tab's timers, so there only a failure counts. Time alone counts as soon as it shows.
function watch() {
  const waited = Date.now() - news.at;
  if (!news.problem && (document.hidden || waited < SILENCE)) return;
  const detail = `What is shown is out of date. The last news came ${ago(waited / 1e3)}${news.problem && ` (${news.problem})`}.`;
  showVerdict({ level: "stalled", headline: "No contact with the daemon", detail, warnings: [] });
  say(byId("heartbeat"), "");
}

document.addEventListener("visibilitychange", () => {
  watch();
  refresh();
});
setInterval(watch, 1e3);
byId("live").hidden = false;
refresh();
