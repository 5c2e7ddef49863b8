// JSON that agents and callers wrote, kept as its own text.
//
// `JSON.parse` would round 64-bit integers, and move keys that look like integers to the front.

/** This cannot match inside a string, where every quote has a backslash before it. */
const FREE_FORM_KEY = /[{,]"(?:data|metadata)":/g;

/** Deeper levels are not indented further, or the indentation would dwarf the text. */
const DEEPEST_INDENT = 24;

/** The index after the string whose opening quote is at `start`. */
function endOfString(json, start) {
  let index = start + 1;
  while (index < json.length && json[index] !== '"') index += json[index] === "\\" ? 2 : 1;
  return index + 1;
}

/** The index after the object member's value that begins at `start`. */
function endOfValue(json, start) {
  let depth = 0;
  let index = start;
  while (index < json.length) {
    const character = json[index];
    if (depth === 0 && (character === "," || character === "}")) break;
    if (character === "{" || character === "[") depth += 1;
    if (character === "}" || character === "]") depth -= 1;
    index = character === '"' ? endOfString(json, index) : index + 1;
  }
  return index;
}

/** Parses the API's compact JSON, but gives the value of each `data` and `metadata` as its JSON text. */
export function parseKeepingSources(json) {
  const pieces = [];
  let copiedTo = 0;
  for (const match of json.matchAll(FREE_FORM_KEY)) {
    if (match.index < copiedTo) continue;
    const start = match.index + match[0].length;
    const end = endOfValue(json, start);
    pieces.push(json.slice(copiedTo, start), JSON.stringify(json.slice(start, end).trim()));
    copiedTo = end;
  }
  return JSON.parse(pieces.join("") + json.slice(copiedTo));
}

/** Strings, empty containers, punctuation, and numbers or keywords. */
const TOKEN = /"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** JSON text with one value to a line. Escapes such as `\u00e9` become their letters, and nothing else changes. */
export function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  const layOut = (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + newLine();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return newLine() + token;
    }
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    return token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
  };
  return json.match(TOKEN).map(layOut).join("");
}
