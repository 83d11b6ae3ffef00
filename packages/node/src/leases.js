// Renews a reader's leases while the program is between calls, when the component stands still.
import { isStorageError } from "./errors.js";

/** @import { Reader, StorageError } from "azconn" */

/** Under a third of the shortest visibility timeout, 1 s. A renewal with nothing due sends nothing. */
const PERIOD_MS = 250;

/**
 * What goes wrong in a renewal is among the problems of the reader's next batch.
 * @param {Reader} reader
 */
export function renewBetweenCalls(reader) {
  /** @type {StorageError[]} */
  const problems = [];
  startRenewing(new WeakRef(reader), problems);
  for (const name of /** @type {const} */ (["next", "close"])) {
    const method = /** @type {Function} */ (reader[name]);
    reader[name] = (/** @type {unknown[]} */ ...values) => {
      const batch = method.apply(reader, values);
      batch.problems.unshift(...problems.splice(0));
      return batch;
    };
  }
}

/**
 * The timer keeps neither the process nor the reader alive, so a forgotten reader's messages come back.
 * @param {WeakRef<Reader>} reference
 * @param {StorageError[]} problems
 */
function startRenewing(reference, problems) {
  const timer = setInterval(() => {
    const reader = reference.deref();
    if (!reader) return clearInterval(timer);
    try {
      reader.renew();
    } catch (thrown) {
      if (isStorageError(thrown) && thrown.cause !== "closed") problems.push(thrown);
      // Otherwise the reader is closed, disposed of or broken, as its next call will say.
      else clearInterval(timer);
    }
  }, PERIOD_MS).unref();
}
