// A pageful of meters, each against its band. The daemon searches and sorts, so any number of them is quick.
"use strict";

const shelf = { page: 0 };
const wantsDays = () => byId("span").value === "days";
const meterQuery = () => ({ find: byId("find").value, page: shelf.page, days: wantsDays(), furthest: byId("order").value === "furthest" });

function turnTo(page) {
  shelf.page = page;
  refresh();
}

function pickMeter(tag) {
  byId("find").value = tag;
  byId("find").scrollIntoView({ block: "center", behavior: "smooth" });
  turnTo(0);
}

function showMeters({ count, page, pages, meters }) {
  shelf.page = page;
  say(byId("page"), `${counted(count, "meter")}${pages > 1 ? `, page ${page + 1} of ${whole(pages)}` : ""}`);
  [byId("earlier").disabled, byId("later").disabled] = [page === 0, page === pages - 1];
  showCards(byId("meters"), meters);
}

fill(byId("meter-keys"), bandKeys());
for (const id of ["find", "order"]) byId(id).oninput = () => turnTo(0);
byId("span").oninput = () => refresh();
byId("earlier").onclick = () => turnTo(shelf.page - 1);
byId("later").onclick = () => turnTo(shelf.page + 1);
