// A double click sends its form once. Its second click would find the name taken or the password changed.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});
