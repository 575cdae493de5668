// Line numbers beside the sheet editor, and buttons that go to a line. This runs again each time the page is swapped in.
"use strict";
{
  const editor = document.querySelector("textarea[name=source]");
  const frame = Object.assign(document.createElement("div"), { className: "numbered" });
  const numbers = Object.assign(document.createElement("pre"), { ariaHidden: "true" });
  editor.replaceWith(frame);
  frame.append(editor, numbers);

  const follow = () => (numbers.scrollTop = editor.scrollTop);

  function count() {
    numbers.textContent = editor.value.split("\n").map((_, index) => index + 1).join("\n");
    follow();
  }

  function select(line) {
    const lines = editor.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, earlier) => length + earlier.length + 1, 0);
    editor.focus();
    editor.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
    editor.scrollTop = (line - 4) * parseFloat(getComputedStyle(editor).lineHeight);
  }

  editor.addEventListener("input", count);
  editor.addEventListener("scroll", follow);
  editor.form.addEventListener("restored", count);
  for (const button of document.querySelectorAll("[data-line]")) {
    button.addEventListener("click", () => select(Number(button.dataset.line)));
  }
  count();
}
