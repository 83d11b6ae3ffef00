// What happens at a connection's end: on `disconnect`, on disposal and when the process exits.
import { isStorageError } from "./errors.js";
import { closeSockets } from "./http.js";

/** @import { Connection } from "azconn" */

/** Connections share their sockets, which are closed when the last of them is. */
let open = 0;

/** @type {Set<Connection>} The open connections that are to delete their objects. */
const owingCleanUp = new Set();

process.on("exit", () => owingCleanUp.forEach(disconnectUnattended));

/**
 * @param {() => Connection} connect
 * @param {boolean} cleansUp
 */
export function openConnection(connect, cleansUp) {
  open++;
  let connection;
  try {
    connection = connect();
  } catch (thrown) {
    countClosed();
    throw thrown;
  }
  if (cleansUp) owingCleanUp.add(connection);
  watchForEnd(connection);
  return connection;
}

/** @param {Connection} connection */
function watchForEnd(connection) {
  const { disconnect, [Symbol.dispose]: drop } = connection;
  let closed = false;

  connection.disconnect = (...values) => {
    // With arguments the call is refused, and closes nothing.
    if (closed || values.some((value) => value !== undefined)) return disconnect.apply(connection, values);
    closed = true;
    owingCleanUp.delete(connection);
    try {
      return disconnect.call(connection);
    } finally {
      countClosed();
    }
  };
  connection[Symbol.dispose] = () => {
    if (!closed) disconnectUnattended(connection);
    drop.call(connection);
  };
}

function countClosed() {
  if (--open === 0) closeSockets();
}

/**
 * No caller is there to catch a failure, so it goes to standard error.
 * @param {Connection} connection
 */
function disconnectUnattended(connection) {
  try {
    connection.disconnect();
  } catch (thrown) {
    console.error(`azconn: ${isStorageError(thrown) ? thrown.message : thrown}`);
  }
}
