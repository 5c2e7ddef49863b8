// Names as the gateway's settings write them: whole, or as a prefix and `*`.

export function matches(pattern, name) {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}
