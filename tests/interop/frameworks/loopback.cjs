// Requiring this file ends the process at its first attempt to reach beyond loopback.

const dns = require("node:dns");
const net = require("node:net");

const LOOPBACK = new Set([undefined, "127.0.0.1", "::1", "localhost"]);

function guard(owner, method, hostOf) {
  const original = owner[method];
  owner[method] = function (...parameters) {
    const host = hostOf(parameters.flat());
    if (!LOOPBACK.has(host)) {
      console.error(`${process.argv[1]} tried to reach ${host}`);
      process.exit(1); // a framework would catch an exception
    }
    return original.apply(this, parameters);
  };
}

// It is called with `(options)` or `(port, host)`, and by Node.js itself with those in an array.
guard(net.Socket.prototype, "connect", ([first, second]) =>
  typeof second === "string" ? second : first.host,
);
guard(dns, "lookup", ([host]) => host);
guard(dns.promises, "lookup", ([host]) => host);
