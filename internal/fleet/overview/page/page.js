"use strict";
let data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const pageSize = 200;
const maxGroups = 100;

const tones = new Map(Object.entries({
  good: ["ok", "Synced", "Healthy", "healthy"],
  busy: ["busy", "Pending", "Syncing", "Waiting", "DryRun", "Progressing", "pending"],
  warn: ["warning", "unenrolled", "Orphaned"],
  bad: ["failing", "forged", "replayed", "unreadable", "RolledBack", "Refused", "Failed", "Degraded", "failed", "halted"],
  quiet: ["silent", "never-seen", "Silent"],
}).flatMap(([tone, words]) => words.map((word) => [word, tone])));

// Strings among the children become text nodes.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const word = (text) => make("span", "word " + (tones.get(text) ?? ""), text);
const row = (...cells) => make("tr", "", ...cells.map((cell) => make("td", "", ...[cell].flat())));
const number = (n) => n.toLocaleString("en");

function ago(time) {
  const seconds = Math.floor((Date.parse(data.at) - time) / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < -15) return "in the future";
  if (minutes < 1) return Math.max(seconds, 0) + " s ago";
  if (minutes < 120) return minutes + " min ago";
  return minutes < 48 * 60 ? Math.floor(minutes / 60) + " h ago" : Math.floor(minutes / 1440) + " days ago";
}

const utc = (time) => time.replace("T", " ").replace("Z", " UTC");
const siteLink = (name) => Object.assign(make("a", "", name), { href: "#site=" + encodeURIComponent(name) });
const note = (text) => make("p", "note", text);

// alarm says why the page may be out of date. Without a text, it hides.
function alarm(text) {
  find("#alarm").textContent = text;
  find("#alarm").hidden = !text;
}

function showHead() {
  document.title = "tender fleet " + data.title;
  find("#title").textContent = data.title;
  const signatures = data.enrolled ? "Reports are verified with the site keys." : "Reports are not verified. To verify them, run tender fleet with --channel or --site-keys.";
  find("#stamp").textContent = data.at ? `As of ${utc(data.at)}. ${signatures}` : "The reports have not been read yet.";
  if (Date.now() - Date.parse(data.at) > 86400000) find("#stamp").append(" ", make("b", "word bad", "This page is over a day old."));
  alarm(data.error ? "This page is out of date, because tender cannot read the fleet: " + data.error : "");
  for (const part of document.querySelectorAll("nav, .columns, #list")) part.style.display = data.at ? "" : "none";
}

// showProgress adds a bar for a rollout or a ring. rest is the field that counts its other sites.
function showProgress(r, title, detail, rest, restLabel) {
  const parts = ["healthy", "pending", "failed", "silent", rest].filter((part) => r[part] > 0);
  const toneOf = (part) => tones.get(part === rest ? "outside" : part);
  const bar = make("div", "bar", ...parts.map((part) => {
    const segment = make("span", toneOf(part));
    segment.style.flexGrow = r[part];
    return segment;
  }));
  const key = parts.map((part) => make("span", toneOf(part), `${number(r[part])} ${part === rest ? restLabel : part}`));
  find("#rollouts").append(make("div", "rollout",
    make("p", "", make("b", "", title), detail, ...(r.halted ? [", ", word("halted"), ": " + r.halted] : [])),
    bar,
    make("p", "key", ...key),
    note(r.channel)));
}

function showRollouts() {
  find("#rollouts").replaceChildren();
  for (const r of data.rings) {
    showProgress(r, `Ring ${r.name}`, ` has state ${r.state}${r.stable ? ", which is stable" : ""}`, "unchanged", "unchanged");
  }
  for (const r of data.rollouts) {
    showProgress(r, `${r.bundle} ${r.version || r.digest.slice(7, 19)}`, ` at ${r.percent}%`, "outside", "not included");
  }
  if (data.rings.length + data.rollouts.length === 0) {
    find("#rollouts").append(note("No rollout is in progress."));
  }
}

function showSummary() {
  find("#summary tbody").replaceChildren();
  for (const g of data.summary) {
    const line = row(g.bundle, g.version || "none", word(g.state), word(g.health), number(g.sites));
    line.lastChild.className = "number";
    find("#summary tbody").append(line);
  }
}

// groupLink returns a button that lists only the sites of a group. The group's label finds it again after a refresh.
function groupLink(label, names, ...children) {
  groups.set(label, new Set(names));
  const button = make("button", "link", ...children);
  button.addEventListener("click", () => {
    find("#search").value = "";
    change({ group: label, condition: "" });
    find("#list").scrollIntoView();
  });
  return button;
}

function showFailures() {
  find("#causes").hidden = data.failures.length === 0;
  const rows = data.failures.slice(0, maxGroups).map((f) => {
    const label = f.bundle ? `${[f.bundle, f.version ?? ""].join(" ").trim()}: ${f.code}` : f.code;
    const line = row(number(f.sites.length), groupLink(label, f.sites, label), [siteLink(f.sites[0]), ": " + f.example]);
    line.firstChild.className = "number";
    return line;
  });
  if (data.failures.length > maxGroups) rows.push(row("", `and ${number(data.failures.length - maxGroups)} more`, ""));
  find("#failures tbody").replaceChildren(...rows);
}

const factIndex = (name) => data.facts.findIndex((fact) => fact.name.toLowerCase() === name.toLowerCase());

function tally(list, keyOf) {
  const byKey = new Map();
  for (const item of list) {
    const key = keyOf(item);
    if (!byKey.has(key)) byKey.set(key, []);
    byKey.get(key).push(item);
  }
  return byKey;
}

function showFacts() {
  const names = find("#fact").value;
  const indexes = names.split(", ").map(factIndex);
  const all = [...tally(sites, (site) => indexes.map((i) => site.facts[i].group ?? site.facts[i].text).join(", "))];
  all.sort((a, b) => b[1].length - a[1].length || compare(a[0], b[0]));
  const rows = all.slice(0, maxGroups).map(([value, members]) => {
    const byCondition = tally(members, (site) => site.condition);
    const conditions = data.order.filter((c) => byCondition.has(c))
      .flatMap((c) => [make("span", "word " + tones.get(c), `${number(byCondition.get(c).length)} ${c}`), " "]);
    const line = row(groupLink(`${names}: ${value}`, members.map((site) => site.name), value), conditions, number(members.length));
    line.lastChild.className = "number";
    return line;
  });
  if (all.length > maxGroups) rows.push(row(`and ${number(all.length - maxGroups)} more`, "", ""));
  find("#facts tbody").replaceChildren(...rows);
}

const multipliers = {
  bytes: { "": 1, k: 1e3, m: 1e6, g: 1e9, t: 1e12, ki: 2 ** 10, mi: 2 ** 20, gi: 2 ** 30, ti: 2 ** 40 },
  seconds: { s: 1, m: 60, h: 3600 },
  count: { "": 1 },
};
const versionIn = (text) => text.match(/\d+(\.\d+)*/)?.[0].split(".").map(Number);

// orderOf compares a site's fact with a value, as --fact does. It returns NaN if the two cannot be compared.
function orderOf(fact, unit, value, isEquality) {
  if (fact.text === "unknown" || value === "unknown") return fact.text === value ? 0 : fact.text === "unknown" ? NaN : 1;
  if (multipliers[unit]) {
    const [, digits, suffix] = value.match(/^([\d.]+)([a-z]*?)b?$/) ?? [];
    return (unit === "seconds" ? Math.abs(fact.number) : fact.number) - digits * multipliers[unit][suffix];
  }
  if (unit === "version" && (!isEquality || /^[v\d.]+$/.test(value))) {
    const [own, wanted] = [versionIn(fact.text), versionIn(value)];
    return own && wanted ? wanted.map((n, i) => (own[i] ?? -1) - n).find(Boolean) ?? 0 : NaN;
  }
  const pattern = value.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("?", ".").replaceAll("*", ".*");
  return isEquality ? Number(!new RegExp(`^${pattern}$`, "i").test(fact.text)) : NaN;
}

// matcher turns one word of the search into a test for a site.
function matcher(text) {
  const [, name, operator, value] = text.match(/^(\w+)(<=|>=|!=|=|<|>)(.+)$/) ?? [];
  const i = name ? factIndex(name) : -1;
  if (i < 0) return (site) => site.text.includes(text);
  const isEquality = operator === "=" || operator === "!=";
  return (site) => {
    const order = orderOf(site.facts[i], data.facts[i].unit, value, isEquality);
    return operator === "!=" ? order < 0 || order > 0 : operator.includes("<=>"[Math.sign(order) + 1] ?? "none");
  };
}

function indexed(site) {
  const bundles = site.bundles.map((b) => [b.name, b.version, b.state, b.health].join(" ")).join(" ");
  const codes = (site.problems ?? []).map((p) => p.code);
  const facts = site.facts.filter((fact) => fact.number === undefined && fact.text !== "unknown").map((fact) => fact.text);
  return {
    ...site,
    text: [site.name, site.condition, bundles, site.reason, ...codes, ...facts].join(" ").toLowerCase(),
    keys: { name: site.name, condition: data.order.indexOf(site.condition), bundles, reported: Date.parse(site.reportedAt) || 0, reason: site.reason ?? "" },
  };
}

function problemBlock(p) {
  const where = [p.bundle, p.object, p.since && "since " + utc(p.since)].filter(Boolean).join(", ");
  return make("div", "problem",
    make("p", "", make("b", "", p.code), " ", make("span", "note", where)),
    make("p", "", p.message),
    ...(p.hint ? [note("Hint: " + p.hint)] : []));
}

function siteDetails(site) {
  const status = make("p", "", word(site.condition), site.reason ? ": " + site.reason : "");
  if (!site.reportedAt) return [status, note("There is no trusted report from this site.")];
  const heads = make("tr", "", ...["Bundle", "Running", "Wanted", "State", "Health"].map((text) => make("th", "", text)));
  const bundles = site.bundles.map((b) =>
    row(b.name, b.version || "none", b.wanted ?? "", [word(b.state), b.waiting ? ": " + b.waiting : ""], word(b.health)));
  const facts = site.facts.map((fact, i) => make("div", "", make("dt", "", data.facts[i].name), make("dd", "", fact.text)));
  return [
    status,
    note(`Last report: ${ago(site.keys.reported)}, at ${utc(site.reportedAt)}.` + (site.condition === "silent" ? " All below is from that report." : "")),
    ...(site.channels ?? []).map((channel) => note("Channel: " + channel)),
    make("h2", "", "Bundles"),
    bundles.length ? make("div", "scroll", make("table", "", make("thead", "", heads), make("tbody", "", ...bundles))) : note("None."),
    make("h2", "", "Problems"),
    ...(site.problems ? site.problems.map(problemBlock) : [note("None.")]),
    make("h2", "", "Facts"),
    make("dl", "", ...facts),
  ];
}

// showSite shows the site that the address names, as in #site=shop-7.
function showSite() {
  const name = new URLSearchParams(location.hash.slice(1)).get("site");
  const dialog = find("#site");
  if (!name || !data.at) return dialog.close();
  const site = sites.find((other) => other.name === name);
  find("#name").textContent = site ? name : "No such site";
  find("#details").replaceChildren(...(site ? siteDetails(site) : [note("This page has no site with that name.")]));
  if (!dialog.open) dialog.showModal();
}

let sites = [];
// groups has the names of the sites under each label that groupLink has made.
const groups = new Map();
const view = { condition: "", group: "", sort: "condition", direction: 1, shown: pageSize };
const collator = new Intl.Collator("en", { numeric: true });
const compare = (a, b) => (typeof a === "number" ? a - b : collator.compare(a, b));

function siteRow(site) {
  const bundles = site.bundles.map(({ name, version, state, health }) =>
    make("div", "", `${name} ${version} `, word(state), ...(state === "Synced" && health !== "Healthy" ? [", ", word(health)] : [])));
  const line = row(siteLink(site.name), word(site.condition), bundles, site.reportedAt ? ago(site.keys.reported) : "unknown", site.reason ?? "");
  line.children[3].title = site.reportedAt ?? "";
  return line;
}

function showSites() {
  const tests = find("#search").value.toLowerCase().split(/\s+/).map(matcher);
  if (view.condition) tests.push((site) => site.condition === view.condition);
  if (view.group) tests.push((site) => groups.get(view.group)?.has(site.name));
  const chosen = sites.filter((site) => tests.every((test) => test(site)));
  find("#chosen").textContent = view.group;
  find("#chosen").hidden = !view.group;
  find("#sites tbody").replaceChildren(...chosen.slice(0, view.shown).map(siteRow));
  find("#count").textContent = `${number(chosen.length)} of ${number(sites.length)}`;
  find("#more").hidden = chosen.length <= view.shown;
  for (const tile of find("#conditions").children) tile.setAttribute("aria-pressed", tile.value === view.condition);
}

function change(settings) {
  Object.assign(view, { shown: pageSize }, settings);
  if (settings.sort) sortSites();
  showSites();
}

function sortSites() {
  sites.sort((a, b) => view.direction * compare(a.keys[view.sort], b.keys[view.sort]) || compare(a.name, b.name));
  for (const head of document.querySelectorAll("#sites th")) {
    head.setAttribute("aria-sort", head.dataset.sort !== view.sort ? "none" : view.direction > 0 ? "ascending" : "descending");
  }
}

function showConditions() {
  find("#conditions").replaceChildren();
  for (const condition of ["", ...data.order]) {
    const count = sites.filter((site) => !condition || site.condition === condition).length;
    if (condition && condition !== view.condition && count === 0) continue;
    const tile = make("button", tones.get(condition), make("b", "", number(count)), condition || (count === 1 ? "site" : "sites"));
    tile.value = condition;
    tile.addEventListener("click", () => change({ group: "", condition: view.condition === condition ? "" : condition }));
    find("#conditions").append(tile);
  }
}

function showAll() {
  sites = data.sites.map(indexed);
  groups.clear();
  showHead();
  showConditions();
  showFailures();
  showRollouts();
  showSummary();
  showFacts();
  sortSites();
  showSites();
  showSite();
}

// refresh keeps the search, the order and the open site. It redraws only if tender has read the fleet again.
async function refresh() {
  try {
    const answer = await fetch("data.json", { signal: AbortSignal.timeout(60000) });
    if (!answer.ok) throw new Error(answer.statusText);
    const last = data;
    data = await answer.json();
    if (data.at === last.at) showHead();
    else showAll();
  } catch {
    alarm("This page is out of date, because tender fleet does not answer.");
  }
  setTimeout(refresh, data.refresh * 1000);
}

for (const head of document.querySelectorAll("#sites th")) {
  head.addEventListener("click", () => change({ sort: head.dataset.sort, direction: view.sort === head.dataset.sort ? -view.direction : 1 }));
}
find("#search").addEventListener("input", () => change({}));
find("#more").addEventListener("click", () => change({ shown: view.shown + 5 * pageSize }));
find("#chosen").addEventListener("click", () => change({ group: "" }));
find("#fact").addEventListener("change", () => {
  showFacts();
  change({ group: "" });
});
find("#close").addEventListener("click", () => find("#site").close());
// Unlike an empty fragment, one that names no element does not scroll the page to its top.
find("#site").addEventListener("close", () => { if (location.hash.startsWith("#site=") && !find("#site").open) location.hash = "all"; });
addEventListener("hashchange", showSite);

const grouping = data.groupBy?.join(", ") ?? "tender";
find("#fact").append(...[...new Set([...data.facts.map((fact) => fact.name), grouping])].map((name) => make("option", "", name)));
find("#fact").value = grouping;
showAll();
if (data.refresh) setTimeout(refresh, data.refresh * 1000);
