// Lays one JSON document over another in a way that can be taken back.
//
// A change is {path, wrote, before}, with no `before` if the key was absent. An object that we create is a change that
// wrote {}: once its children are taken back it holds {} again, unless someone else has put something in it.

import { isDeepStrictEqual } from "node:util";

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

// A key may be "__proto__" or "constructor", so neither reading nor writing may reach the prototype.
const child = (parent, key) => (isObject(parent) && Object.hasOwn(parent, key) ? parent[key] : undefined);
export const valueAt = (document, path) => path.reduce(child, document);

/** Sets a key whose parent exists. Undefined removes it. */
function put(document, path, value) {
  const [parent, key] = [valueAt(document, path.slice(0, -1)), path.at(-1)];
  if (!isObject(parent)) return;
  if (value === undefined) delete parent[key];
  else Object.defineProperty(parent, key, { value, configurable: true, enumerable: true, writable: true });
}

function* layOver(document, layer, parentPath = []) {
  for (const [key, value] of Object.entries(layer)) {
    const path = [...parentPath, key];
    const before = valueAt(document, path);
    if (!isObject(value) || !isObject(before)) {
      const wrote = isObject(value) ? {} : value;
      put(document, path, structuredClone(wrote));
      yield { path, wrote, before };
    }
    if (isObject(value)) yield* layOver(document, value, path);
  }
}

function takeBack(document, changes) {
  for (const { path, wrote, before } of changes.toReversed()) {
    if (isDeepStrictEqual(valueAt(document, path), wrote)) put(document, path, structuredClone(before));
  }
}

/** Takes back the `earlier` changes, drops each dotted path of `forcePaths` for good, and lays `layer` on top. */
export function merge(base, layer, earlier = [], forcePaths = []) {
  const document = structuredClone(base);
  takeBack(document, earlier);
  for (const path of forcePaths) put(document, path.split("."), undefined);
  const stillShared = earlier.filter(({ path, wrote }) => isObject(wrote) && isObject(valueAt(document, path)));
  return { document, changes: [...stillShared, ...layOver(document, layer)] };
}
