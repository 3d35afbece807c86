// A shop's API with the errors of every day. It logs JSON, as pino does.
const http = require("http");
const fs = require("fs");
// MOVED
const started = Date.now();
let stopping = false;
const log = (level, msg, fields) => console.log(JSON.stringify({ level, time: Date.now(), ...fields, msg }));

function charge(order) {
  throw new Error(`the bank did not answer for order ${order} within ${Math.ceil(Math.random() * 2000)} ms`);
}

function price(cart) {
  return process.env.FAULT ? cart.coupon.code : 0;
}

function answer(route, argument) {
  if (stopping) throw new Error("the pool is closed");
  if (Date.now() - started < 1000 * process.env.WARM_UP) log(50, "cache is not warm yet");
  if (route === "user") log(40, `user ${argument} has no profile`);
  if (route === "pay") charge(argument);
  if (route === "import") JSON.parse(argument);
  if (route === "stock") new Array(-1);
  if (route === "tax") BigInt(argument);
  if (route === "report") fs.readFileSync(argument);
  if (route === "search") throw new Error("read ECONNRESET");
  if (route === "cart") price({});
  return ["orders", "cart"].includes(route) ? 200 : 404;
}

http.createServer((request, response) => {
  try {
    response.statusCode = answer(...request.url.split("/").slice(1));
  } catch (error) {
    log(50, "request failed", { err: { type: error.name, message: error.message, stack: error.stack } });
    response.statusCode = 500;
  }
  response.end();
  log(30, "request completed", { req: { method: "GET", url: request.url }, res: { statusCode: response.statusCode } });
}).listen(8080);

process.on("SIGTERM", () => {
  stopping = true;
  setInterval(() => log(50, "cannot flush the metrics: connection refused"), 100);
  setTimeout(() => process.exit(), 2000);
});
