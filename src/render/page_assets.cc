#include "render/markup.h"

namespace mpiwatch {

// Colour only repeats what a figure, a word or a pattern already says.
const char kPageStyle[] = R"css(
:root { color-scheme: light dark;
  --page: #fff; --card: #f4f5f7; --ink: #1b1f24; --soft: #555e69;
  --line: #cdd2d9; --critical: #b3261e; --warning: #8a5300; --fine: #16692f;
  --h1: #dce9f8; --h2: #a9c9ee; --h3: #72a4de; --h4: #2b66b1; --h5: #113a73; }
@media (prefers-color-scheme: dark) { :root {
  --page: #14171c; --card: #1f242b; --ink: #e8ebef; --soft: #a5aeba;
  --line: #424a55; --critical: #ff9187; --warning: #f0b95c; --fine: #7bd492;
  --h1: #1c2d45; --h2: #244873; --h3: #2f62a0; --h4: #7fb0ea; --h5: #cfe4fd; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0 auto; padding: 1.25rem; max-width: 68rem; color: var(--ink);
  background: var(--page); font: 15px/1.45 system-ui, sans-serif; }
h1 { font-size: 1.35rem; line-height: 1.3; margin: .4rem 0 .8rem; }
h2 { font-size: 1.1rem; margin: 1.8rem 0 .3rem; }
h3 { font-size: 1rem; margin: .8rem 0 .3rem; }
h1, h3, p, dd, li, summary { overflow-wrap: anywhere; }
p { margin: .3rem 0; }
code, .tree li, .where { font: 13px/1.5 ui-monospace, monospace; }
:focus-visible { outline: 3px solid var(--h4); outline-offset: 2px; }
.hint, dt, .tag { color: var(--soft); }
.critical { --tone: var(--critical); } .warning { --tone: var(--warning); }
.note { --tone: var(--soft); } .fine { --tone: var(--fine); }
.badge { color: var(--tone); border: 2px solid; border-radius: 4px;
  padding: 0 .45em; font-size: .8rem; text-transform: uppercase;
  margin-right: .5em; white-space: nowrap; }
article { background: var(--card); border-left: 5px solid var(--tone);
  border-radius: 4px; padding: .7rem 1rem; margin: .7rem 0; }
.summary { font-size: 1.05rem; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr);
  gap: .35rem 1rem; margin: .6rem 0 .2rem; }
dd, dd p { margin: 0; } dd ul { margin: 0; padding-left: 1.1rem; }
.fix { font-weight: 600; }
.paste { display: flex; gap: .5rem; align-items: start; margin: .3rem 0; }
.paste code { background: var(--page); border: 1px solid var(--line);
  border-radius: 4px; padding: .25rem .6rem; user-select: all; }
button { font: inherit; color: inherit; cursor: pointer; }
button.copy { background: var(--page); border: 1px solid var(--soft);
  border-radius: 4px; padding: .2rem .7rem; font-size: .85rem; flex: none; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.data th, .data td { text-align: left; padding: .2rem 1.1rem .2rem 0;
  border-bottom: 1px solid var(--line); vertical-align: top;
  white-space: nowrap; }
.data td:last-child:not(.figure) { white-space: normal; min-width: 12rem;
  overflow-wrap: anywhere; }
.data .figure { text-align: right; }
th button { background: none; border: 0; padding: 0; }
th button::after { content: " \2195"; color: var(--soft); }
[aria-sort=ascending] button::after { content: " \2191"; }
[aria-sort=descending] button::after { content: " \2193"; }
.heat { font-size: 11px; border-collapse: separate; border-spacing: 1px; }
.heat td { min-width: 24px; height: 22px; padding: 0; text-align: center; }
.heat th { font-weight: 400; text-align: left; white-space: nowrap; }
.heat tbody th { font-size: 13px; padding-right: .6rem; max-width: 14rem;
  overflow: hidden; text-overflow: ellipsis; }
.heat thead th[colspan] { border-left: 1px solid var(--soft); padding-left: 3px; }
.heat tbody + tbody tr:first-child > * { border-top: 8px solid var(--page); }
.heat .blamed th { font-weight: 700; color: var(--critical); }
.h0 { background: var(--card); } .h1 { background: var(--h1); }
.h2 { background: var(--h2); } .h3 { background: var(--h3); }
.h4 { background: var(--h4); color: var(--page); }
.h5 { background: var(--h5); color: var(--page); }
.gap { background: repeating-linear-gradient(45deg, var(--soft) 0 1px,
  transparent 1px 6px); }
.domain { display: flex; flex-wrap: wrap; gap: 3px; margin: 0 0 .4rem; }
.core { display: flex; flex-direction: column; gap: 1px; padding: 1px;
  border: 1px solid var(--line); border-radius: 3px; }
.cpu { display: inline-block; min-width: 3.3rem; padding: 1px 3px;
  font-size: 12px; text-align: center; border: 1px solid transparent; }
.cpu small { display: block; font-size: 10px; }
.used { background: var(--h2); } .part { background: var(--h1); }
.idle { color: var(--soft); border: 1px dashed var(--soft); }
.shared { background: var(--critical); color: var(--page); font-weight: 700; }
svg { display: block; margin: .5rem 0 .8rem; font-size: 14px; }
svg rect { fill: var(--card); stroke: var(--soft); }
svg .blamed rect { stroke: var(--critical); stroke-width: 3; }
svg text, svg marker path { fill: var(--ink); }
svg .who { font-weight: 600; } svg .at { fill: var(--soft); font-size: 13px; }
svg .arrow { fill: none; stroke: var(--ink); stroke-width: 1.6; }
summary { cursor: pointer; font-weight: 600; }
.tree details > :not(summary) { margin: 0 0 0 .35rem; padding: 0 0 .2rem 1rem;
  border-left: 1px solid var(--line); list-style: none; }
.tree .state { font-style: italic; color: var(--soft); }
.tree .badge { margin-left: .6em; }
footer { margin-top: 2rem; }
@media (max-width: 36rem) { dl { display: block; } dd { margin-bottom: .5rem; } }
)css";

const char kPageScript[] = R"js(
for (const fix of document.querySelectorAll("[data-copy]")) {
  const button = document.createElement("button");
  button.className = "copy";
  button.textContent = "Copy the fix";
  button.setAttribute("aria-live", "polite");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(fix.innerText);
      button.textContent = "Copied";
    } catch {
      // Browsers deny the clipboard to pages served over plain HTTP.
      getSelection().selectAllChildren(fix);
      button.textContent = "Selected: press Ctrl+C";
    }
  };
  fix.after(button);
}
const collator = new Intl.Collator("en", {numeric: true});
for (const head of document.querySelectorAll(".data th")) {
  const button = document.createElement("button");
  button.append(...head.childNodes);
  head.append(button);
  button.onclick = () => {
    const figures = head.classList.contains("figure");
    const order = head.getAttribute("aria-sort");
    const down = order ? order === "ascending" : figures;
    for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
    head.setAttribute("aria-sort", down ? "descending" : "ascending");
    const body = head.closest("table").tBodies[0];
    const compare = (a, b) => figures
        ? (a.dataset.value ?? -1) - (b.dataset.value ?? -1)
        : collator.compare(a.textContent, b.textContent);
    const i = head.cellIndex;
    body.append(...[...body.rows].sort(
        (a, b) => (down ? -1 : 1) * compare(a.cells[i], b.cells[i])));
  };
}
)js";

}  // namespace mpiwatch
