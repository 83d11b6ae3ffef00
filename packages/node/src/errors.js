/**
 * @param {unknown} thrown
 * @returns {thrown is import("azconn").StorageError}
 */
export function isStorageError(thrown) {
  return thrown instanceof Object && "kind" in thrown && "cause" in thrown;
}
