import { period } from "./pendulum";

const form = document.forms[0];
const body = document.getElementsByTagName("tbody")[0];

form.addEventListener("submit", (event: SubmitEvent): void => {
  event.preventDefault();
  const metres = Number(new FormData(form).get("metres"));
  body.replaceChildren();
  for (const degrees of [10, 45, 90, 170]) {
    const row = body.insertRow();
    row.insertCell().textContent = String(degrees);
    row.insertCell().textContent = period(metres, degrees).toFixed(10);
  }
});
