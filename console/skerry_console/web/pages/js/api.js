// Talks to the server. The token is kept in this origin's storage, and taken out of the address.

export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("ticket")) return;
  history.replaceState(null, "", "#/");
  const token = given.get("token") ?? (await request("POST", "/ticket", undefined, given.get("ticket"))).token;
  localStorage.setItem("token", token);
}

export const get = (path, query) => request("GET", address(path, query));
export const post = (path, query, body) => request("POST", address(path, query), body);

function address(path, query = {}) {
  const fields = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `/api/${path.map(encodeURIComponent).join("/")}?${fields}`;
}

async function request(method, url, body, token = localStorage.getItem("token") ?? "") {
  const response = await fetch(url, { method, body, headers: { "X-Skerry-Token": token } }).catch(() => {
    throw new Error("`skerry ui` does not answer, so this page may be out of date");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
