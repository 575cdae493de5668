// Filter forms, and the runs that are ticked for a comparison.
"use strict";
{
  // After Back a browser returns what was last typed, which is not the filter that the rows are of.
  const filters = () => document.querySelectorAll("form.filters:not([method=post])");
  addEventListener("pagehide", () => filters().forEach((form) => form.reset()));
  addEventListener("pageshow", ({ persisted }) => persisted && filters().forEach((form) => form.reset()));

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("#ticked button")) return;
    const ticked = document.querySelectorAll("[form=ticked]:checked").length;
    target.setCustomValidity(ticked === 2 ? "" : "Tick exactly two runs.");
  });
}
