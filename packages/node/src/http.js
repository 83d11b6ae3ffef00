// The client's half of `wasi:http`. The shim's own never lets go of a socket whose request or reply was left unfinished.
//
// Calls block this thread, so the requests themselves run in the shim's I/O thread: see http-thread.js.
import * as shim from "@bytecodealliance/preview2-shim/http";
import * as io from "@bytecodealliance/preview2-shim/io-worker";

/** @import { Head, Reply, Started } from "./http-thread.js" */

const THREAD = new URL("http-thread.js", import.meta.url);

class Fields {
  /** @type {[string, Uint8Array][]} */
  list = [];

  /** @param {[string, Uint8Array][]} list */
  static fromList(list) {
    return Object.assign(new Fields(), { list });
  }

  entries() {
    return this.list;
  }
}

class OutgoingRequest {
  /** @type {Head} */
  head = { method: "GET", https: true, authority: "", path: "/", headers: [], hasBody: false };
  outgoingBody = new OutgoingBody();

  /** @param {Fields} headers */
  constructor(headers) {
    this.head.headers = headers.list.map(([name, value]) => [name, Buffer.from(value).toString("latin1")]);
  }

  /** @param {{tag: string, val?: string}} method */
  setMethod(method) {
    this.head.method = method.val ?? method.tag.toUpperCase();
  }

  /** @param {{tag: string} | undefined} scheme */
  setScheme(scheme) {
    this.head.https = scheme?.tag !== "HTTP";
  }

  setAuthority(authority = "") {
    this.head.authority = authority;
  }

  setPathWithQuery(path = "/") {
    this.head.path = path;
  }

  body() {
    this.head.hasBody = true;
    return this.outgoingBody;
  }
}

class OutgoingBody {
  /** @type {number | undefined} Known once the request has started. */
  streamId;

  write() {
    // WASI's error here has no value.
    if (this.streamId === undefined) throw undefined;
    return io.outputStreamCreate(this.streamId);
  }

  /** Dropping the stream, which comes first, has ended the body. One that is short of its length is never taken for whole. */
  static finish() {}
}

/** A request and its reply. It ends when the last resource that stands for it is dropped. */
class Exchange {
  holders = 0;
  /** @type {Started} */
  started;

  /** @param {Head} head */
  constructor(head) {
    this.started = /** @type {Started} */ (io.callExtension(THREAD, "start", [head]));
  }

  release() {
    if (--this.holders > 0) return;
    io.callExtension(THREAD, "end", [this.started.futureId]);
    io.futureDispose(this.started.futureId);
  }
}

class Holder {
  /** @param {Exchange} exchange */
  constructor(exchange) {
    this.exchange = exchange;
    exchange.holders++;
  }

  [Symbol.dispose]() {
    this.exchange.release();
  }
}

class FutureIncomingResponse extends Holder {
  subscribe() {
    return io.futureSubscribe(this.exchange.started.futureId, this);
  }

  get() {
    const taken = io.futureTakeValue(this.exchange.started.futureId);
    if (taken?.tag === "ok" && taken.val.tag === "ok") {
      taken.val.val = new IncomingResponse(this.exchange, /** @type {Reply} */ (taken.val.val));
    }
    return taken;
  }
}

class IncomingResponse extends Holder {
  /**
   * @param {Exchange} exchange
   * @param {Reply} reply
   */
  constructor(exchange, reply) {
    super(exchange);
    this.reply = reply;
  }

  status() {
    return this.reply.status;
  }

  headers() {
    return Fields.fromList(this.reply.headers.map(([name, value]) => [name, Buffer.from(value, "latin1")]));
  }

  consume() {
    return new IncomingBody(this.exchange);
  }
}

class IncomingBody extends Holder {
  stream() {
    const id = io.callExtension(THREAD, "read", [this.exchange.started.futureId]);
    return io.inputStreamCreate(/** @type {number} */ (id));
  }
}

/**
 * The component keeps its own deadlines, so the request's options are not needed.
 * @param {OutgoingRequest} request
 */
function handle(request) {
  const exchange = new Exchange(request.head);
  request.outgoingBody.streamId = exchange.started.bodyId;
  return new FutureIncomingResponse(exchange);
}

export const http = {
  outgoingHandler: { handle },
  types: {
    Fields,
    FutureIncomingResponse,
    IncomingBody,
    IncomingResponse,
    OutgoingBody,
    OutgoingRequest,
    RequestOptions: shim.types.RequestOptions,
  },
};

/** Closes every socket, in use or not. */
export function closeSockets() {
  io.callExtension(THREAD, "close", []);
}
