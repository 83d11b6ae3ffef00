// Runs the requests of http.js with `node:http`, in the shim's I/O thread.
import { createRequire } from "node:module";
import { PassThrough } from "node:stream";
import { urlToHttpOptions } from "node:url";

/**
 * @import { Agent, ClientRequest, IncomingMessage } from "node:http"
 * @import { WorkerExtension, WorkerExtensionContext } from "@bytecodealliance/preview2-shim/io-worker"
 * @typedef {[string, string][]} Headers
 * @typedef {{method: string, https: boolean, authority: string, path: string, headers: Headers, hasBody: boolean}} Head
 * @typedef {{futureId: number, bodyId?: number}} Started
 * @typedef {{status: number, headers: Headers}} Reply
 * @typedef {{request?: ClientRequest, response?: IncomingMessage}} Exchange
 */

// An `import` of node:http would load its WebSocket client too, which slows every start.
const require = createRequire(import.meta.url);

/** Idle sockets are closed after this long, before a load balancer drops them unannounced. */
const IDLE_MS = 30_000;
/** Each write is a round trip between the threads, so they are large. */
const WRITE_BYTES = 256 * 1024;

/** Failures before anything was sent, as WASI names them. After any other, the request may have taken effect. */
const NEVER_SENT = new Map([
  ["ENOTFOUND", "destination-not-found"],
  ["EAI_AGAIN", "DNS-timeout"],
  ["ECONNREFUSED", "connection-refused"],
  ["EHOSTUNREACH", "destination-IP-unroutable"],
  ["ENETUNREACH", "destination-IP-unroutable"],
  ["ETIMEDOUT", "connection-timeout"],
  ["EMFILE", "connection-limit-reached"],
]);

/** @type {Record<string, Agent>} */
const agents = {};
/** @type {Map<number, Exchange>} By the id of the reply's future. */
const exchanges = new Map();

/**
 * @param {WorkerExtensionContext} shim
 * @returns {WorkerExtension}
 */
export default function extension(shim) {
  /** @type {Record<string, Function>} */
  const operations = { start, read, end, close };

  /**
   * @param {Head} head
   * @returns {Started}
   */
  function start(head) {
    /** @type {Exchange} */
    const exchange = {};
    const body = head.hasBody ? new PassThrough({ highWaterMark: WRITE_BYTES }) : undefined;
    const futureId = shim.createFuture(/** @type {Promise<any>} */ (send(exchange, head, body)));
    exchanges.set(futureId, exchange);
    return { futureId, bodyId: body && shim.createWritableStream(body) };
  }

  /** @param {number} id */
  function read(id) {
    return shim.createReadableStream(/** @type {IncomingMessage} */ (exchanges.get(id)?.response));
  }

  return (operation, values) => operations[operation](...values);
}

/**
 * Rejects with a WASI error code.
 * @param {Exchange} exchange
 * @param {Head} head
 * @param {PassThrough | undefined} body
 * @returns {Promise<Reply>}
 */
async function send(exchange, { method, https, authority, path, headers }, body) {
  const scheme = https ? "https" : "http";
  const client = require(`node:${scheme}`);
  const agent = (agents[scheme] ??= new client.Agent({ keepAlive: true, timeout: IDLE_MS }));
  try {
    const { hostname, port } = urlToHttpOptions(new URL(`${scheme}://${authority}`));
    /** @type {ClientRequest} */
    const request = client.request({ agent, method, hostname, port, path, headers: Object.fromEntries(headers) });
    exchange.request = request;
    if (body) body.pipe(request);
    else request.end();
    /** @type {IncomingMessage} */
    const response = await new Promise((resolve, reject) => request.on("response", resolve).on("error", reject));
    // The stream keeps its error for the reader. With no listener it would pass for a clean end.
    exchange.response = response.on("error", () => {});
    const received = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
    return { status: response.statusCode ?? 0, headers: /** @type {Headers} */ (received) };
  } catch (error) {
    throw { tag: errorCode(error, exchange.request) };
  }
}

/**
 * @param {any} error
 * @param {ClientRequest | undefined} request
 */
function errorCode(error, request) {
  if (!request) return "HTTP-request-URI-invalid";
  if (/** @type {any} */ (request.socket)?.authorizationError) return "TLS-certificate-error";
  const first = error instanceof AggregateError ? error.errors[0] : error;
  const connecting = first.syscall === "connect" || first.syscall === "getaddrinfo";
  return (connecting && NEVER_SENT.get(first.code)) || "HTTP-protocol-error";
}

/**
 * Gives the socket back if both sides were complete, and otherwise closes it.
 * @param {number} id
 */
function end(id) {
  const { request, response } = exchanges.get(id) ?? {};
  exchanges.delete(id);
  if (response?.complete && request?.writableFinished) response.removeAllListeners("readable").resume();
  else request?.destroy();
}

function close() {
  for (const agent of Object.values(agents)) agent.destroy();
}
