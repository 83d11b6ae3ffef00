import type { Connection } from "./generated/interfaces/azconn-storage-connector.js";
import type { Config, Error as StorageError } from "./generated/interfaces/azconn-storage-types.js";

export type { Download, Drain, FolderTransfer, Reader, Restore, Transfer, Upload } from "./generated/interfaces/azconn-storage-connector.js";
export type * from "./generated/interfaces/azconn-storage-types.js";
export type { Connection, StorageError };

export interface Sandbox {
  /** Calls may read and write the files below these directories. Default: none. */
  directories?: string[];
}

/**
 * Checks the settings and gives a connection in an instance of its own. Its calls block the thread.
 * An unknown option or a wrong type, here or in any call, throws a `TypeError` or `RangeError` before anything is sent.
 */
export function connect(config: Config, sandbox?: Sandbox): Connection;

/** Whether a call threw the connector's error, which is a plain record. */
export function isStorageError(thrown: unknown): thrown is StorageError;
