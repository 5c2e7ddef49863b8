// A queue for requests of which a page may need many, so that together they take only one connection.

let last = Promise.resolve();

/** Runs `request` when all earlier ones have ended. */
export function inTurn(request) {
  const result = last.then(request);
  last = result.catch(() => {});
  return result;
}
