// The latest posts, with each model's suggestions and, on a click, its reasons.

let shownPosts = null;

const isHeld = () => byId("hold").ariaPressed === "true";

function showPosts({ latest, models }) {
  byId("locked").hidden = Boolean(latest);
  byId("wrong-token").hidden = !choices.token;
  byId("hold").hidden = !latest || Boolean(EMBEDDED);
  byId("posts-note").hidden = !latest;
  byId("latest").hidden = !latest && Boolean(EMBEDDED);
  const posts = (isHeld() && latest && shownPosts?.posts) || (latest ?? []);
  const identity = JSON.stringify([posts, [...choices.hidden]]);
  if (identity === shownPosts?.identity) return;
  shownPosts = { posts, identity };
  byId("posts").replaceChildren(...posts.map((post) => postItem(post, models)));
  byId("why-note").hidden = !byId("posts").querySelector("button");
}

function postItem(post, models) {
  const tags = (made) => element("div.tags", ...(made.length ? made : [element("small", "nothing")]));
  const chosen = post.tags.map((tag) => element("span.tag.chosen", tag));
  if (post.more_tags) chosen.push(element("small", `and ${post.more_tags} more`));
  const answers = models.flatMap((model, position) =>
    (model.isHidden ? [] : [key(model), tags((post.recommended[position] ?? []).map(suggestion))]));
  const session = post.began_session ? " · starts a session" : "";
  return element(
    "li",
    Object.assign(element("div.title", post.title), { dir: "auto" }),
    element("small.byline", element("bdi", post.user), ` · ${moment(post.time)}${session}`),
    element("div.answers", element("small", "author"), tags(chosen), ...answers),
  );
}

function suggestion({ tag, hit, reasons }) {
  const made = element(`${reasons ? "button" : "span"}.tag${hit ? ".hit" : ""}`, tag);
  if (!reasons) return made;
  made.ariaExpanded = "false";
  made.onclick = () => {
    const wasOpen = made.ariaExpanded === "true";
    byId("posts").querySelector(".reasons")?.remove();
    byId("posts").querySelector("[aria-expanded=true]")?.setAttribute("aria-expanded", "false");
    if (wasOpen) return;
    made.ariaExpanded = byId("hold").ariaPressed = "true";
    made.parentElement.after(reasonsOf(tag, reasons));
  };
  return made;
}

function reasonsOf(tag, reasons) {
  const largest = Math.max(...Object.values(reasons).map(Math.abs));
  const rows = Object.entries(reasons).filter(([, credit]) => Math.abs(credit) >= 0.005).flatMap(([group, credit]) => {
    const bar = element(credit < 0 ? "span.bar.against" : "span.bar");
    bar.style.width = `${(100 * Math.abs(credit)) / largest}%`;
    return [element("span", group.replace("_", " ")), element("b", signed(credit)), bar];
  });
  return element("div.reasons", element("p", "What added to the log-odds of ", element("b", element("bdi", tag)), " when it was suggested"), ...rows);
}

byId("hold").onclick = ({ target }) => {
  target.ariaPressed = String(!isHeld());
  choose({});
};
byId("locked").onsubmit = (event) => {
  event.preventDefault();
  choices.token = byId("token").value;
  follow();
};
