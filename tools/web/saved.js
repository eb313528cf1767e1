// What the browser keeps between visits. Where it keeps nothing, a value lasts until the next load.

const values = new Map();

export function saved(name) {
  try {
    if (!values.has(name)) values.set(name, localStorage.getItem(`mesh.${name}`));
  } catch {
    values.set(name, null);
  }
  return values.get(name);
}

export function save(name, value) {
  values.set(name, value);
  try {
    localStorage.setItem(`mesh.${name}`, value);
  } catch {
    // Storage is turned off or full.
  }
}
