// Speaking to `kgalign review --serve`.

const TOKEN = new URLSearchParams(location.search).get("token");

// Throws an error with the server's own words, and its `status`.
async function ask(path, parameters = {}, method = "GET") {
  const query = new URLSearchParams({ ...parameters, token: TOKEN });
  const response = await fetch(`${path}?${query}`, { method }).catch(() => {
    throw new Error("The server does not answer. Start it again, and open the address that it prints.");
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { status: response.status });
}

const endsOf = ({ left, right }) => ({ left: left.number, right: right.number });
