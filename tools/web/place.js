// Where the reader is: the screen, its subject and its choices, all kept in the address's fragment.

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

// `#/jobs/7?failures=2` has the section "jobs", the subject "7" and one choice.
export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  const [section, subject = ""] = path.split("/").map(decoded);
  const choices = Object.fromEntries(new URLSearchParams(query));
  return { section: section || "fleet", subject, choices };
}

// Adds to a path the choices that have a value.
export function withQuery(path, choices = {}) {
  const query = Object.entries(choices)
    .filter(([, value]) => (value ?? "") !== "")
    .map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(value)}`);
  return query.length === 0 ? path : `${path}?${query.join("&")}`;
}

export function address(section, subject = "", choices = {}) {
  const rest = subject === "" ? "" : `/${encodeURIComponent(subject)}`;
  return withQuery(`#/${encodeURIComponent(section)}${rest}`, choices);
}

// The address of this screen with some choices changed.
export function choosing(changes) {
  const { section, subject, choices } = here();
  return address(section, subject, { ...choices, ...changes });
}

// Leaves no entry in the history, which suits what changes with every key.
export function choose(changes) {
  location.replace(choosing(changes));
}

// A choice that counts something; 0 if it is absent or is no such number.
export function chosenNumber(name) {
  const text = here().choices[name] ?? "";
  return /^\d{1,15}$/.test(text) ? Number(text) : 0;
}
