// A box that asks the model which is being served about a user and a title.

let latestQuestion = 0;

function showTrying({ served }) {
  byId("trying").hidden = !served;
  update(byId("served"), served?.model ?? "");
  byId("trying-token").hidden = !served?.is_locked;
}

function suggestionItem(tag, value, reasons = {}) {
  const largest = Object.entries(reasons).slice(0, 3).filter(([, credit]) => credit >= 0.005);
  const why = largest.map(([group, credit]) => `${group.replace("_", " ")} ${signed(credit)}`);
  return element("li", element("span.tag.chosen", tag), " ", element("small", [score(value), ...why].join(" · ")));
}

byId("trying").onsubmit = async (event) => {
  event.preventDefault();
  const { user, text, token } = Object.fromEntries(new FormData(event.target));
  const question = ++latestQuestion;
  const answer = await fetch(`suggest?${new URLSearchParams({ user, text, token: token || choices.token })}`)
    .then((response) => response.json())
    .catch(() => ({ error: "The server did not answer." }));
  if (question !== latestQuestion) return;
  const items = (answer.tags ?? []).map((tag, place) => suggestionItem(tag, answer.scores[place], answer.reasons?.[place]));
  byId("suggestions").replaceChildren(...items);
  byId("trying-note").textContent = answer.error ?? (items.length ? "" : "It has nothing to suggest.");
};
