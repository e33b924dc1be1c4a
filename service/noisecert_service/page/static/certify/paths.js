// Places in a request, written as paths such as "noise.dropout.rate".

export const at = (request, path) => path.split(".").reduce((part, name) => part?.[name], request);
export const isSame = (first, second) => JSON.stringify(first) === JSON.stringify(second);
export const isWithin = (path, outer) => path === outer || path.startsWith(`${outer}.`);

// Builds a request from pairs of a path and its value.
export function assembled(entries) {
  const request = {};
  for (const [path, value] of entries) {
    const names = path.split(".");
    const last = names.pop();
    const holder = names.reduce((part, name) => (part[name] ??= {}), request);
    holder[last] = value;
  }
  return request;
}

// Takes a request apart into such pairs. Only the objects whose paths are in `opened` are taken apart too.
export function entriesOf(request, opened, prefix = "") {
  return Object.entries(request).flatMap(([name, value]) => {
    const path = prefix + name;
    return value && opened.includes(path) ? entriesOf(value, opened, `${path}.`) : [[path, value]];
  });
}
