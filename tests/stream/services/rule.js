// The rule of tests/support/services.py, with requests and answers of a shape of its own.
let counts = new Map();
let latest = [];

function count(tags, into) {
  for (const tag of tags) into.set(tag, (into.get(tag) ?? 0) + 1);
  return into;
}

const routes = {
  "/v1/suggest": ({ customer, limit }) => {
    const best = [...count(latest, new Map(counts.get(customer.id)))]
      .sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1))
      .slice(0, limit);
    return { data: { items: best.map(([name]) => ({ name })) } };
  },
  "/v1/events": ([{ who, labels }]) => {
    counts.set(who, count(labels, counts.get(who) ?? new Map()));
    latest = labels;
  },
  "/v1/clear": () => {
    counts = new Map();
    latest = [];
  },
};

const server = require("http").createServer(async (request, response) => {
  const body = await require("stream/consumers").json(request);
  response.end(JSON.stringify(routes[request.url](body) ?? {}));
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
