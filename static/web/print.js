// The report's Print button. The Content Security Policy forbids inline event handlers.
addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) print();
});
