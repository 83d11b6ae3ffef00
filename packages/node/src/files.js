// The shim's `wasi:filesystem`, which confines paths, with what keeps files safe added to it.
import { closeSync, constants, fchmodSync, fchownSync, fstatSync, lstatSync, openSync, writeSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import * as shim from "@bytecodealliance/preview2-shim/filesystem";
import { error, streams } from "@bytecodealliance/preview2-shim/io";

/** A download grows under one of these names beside its file. */
const PART = /^\.(.+)\.azconn-(?:part|new)$/s;
/** The component must be able to open a part file again, to resume. */
const OWNER_READ_WRITE = 0o600;
const PERMISSIONS = 0o777;
/** As an owner or a group. */
const UNCHANGED = -1;
/** An append is one system call up to this size, so that no other writer's bytes land within it. */
const APPEND_BYTES = 64n << 20n;

// The shim's types have interfaces for these classes, and no constructors.
const { Error: StreamFailure, OutputStream } = /** @type {any} */ ({ ...error, ...streams });

/**
 * WASI's code for a Node error. Thrown as it is, that would end the instance.
 * @param {unknown} failure
 */
function errorCode(failure) {
  try {
    return shim.types.filesystemErrorCode(/** @type {any} */ ({ payload: failure }));
  } catch {
    return "io";
  }
}

/** The shim's descriptor, and where it is on the host. Methods that are not written here go straight to the shim. */
class Descriptor {
  /**
   * @param {any} inner
   * @param {string} path
   */
  constructor(inner, path) {
    this.inner = inner;
    this.path = path;
  }

  /** @type {(pathFlags: object, name: string, openFlags: {create?: boolean, directory?: boolean}, flags: object) => Descriptor} */
  openAt(pathFlags, name, openFlags, flags) {
    // As on wasmtime, a directory within a writable one is writable.
    const rights = openFlags.directory ? { ...flags, mutateDirectory: true } : flags;
    const opened = new Descriptor(this.inner.openAt(pathFlags, name, openFlags, rights), join(this.path, name));
    const [, finalName] = PART.exec(basename(name)) ?? [];
    if (finalName && openFlags.create) {
      copyAccess(join(dirname(opened.path), finalName), opened.path, OWNER_READ_WRITE);
    }
    return opened;
  }

  /** @type {(name: string, directory: Descriptor, newName: string) => void} */
  renameAt(name, directory, newName) {
    if (this.#holds(name) && directory.#holds(newName)) {
      copyAccess(join(directory.path, newName), join(this.path, name));
    }
    this.inner.renameAt(name, directory.inner, newName);
  }

  /** @type {(pathFlags: object, name: string, directory: Descriptor, newName: string) => void} */
  linkAt(pathFlags, name, directory, newName) {
    this.inner.linkAt(pathFlags, name, directory.inner, newName);
  }

  /** Node puts U+FFFD for the bytes of a name that are not UTF-8, which makes the name of no file. */
  readDirectory() {
    const entries = this.inner.readDirectory();
    const read = entries.readDirectoryEntry.bind(entries);
    entries.readDirectoryEntry = () => {
      const entry = read();
      const isMangled = entry?.name.includes("\uFFFD") && !ifPossible(() => lstatSync(join(this.path, entry.name)));
      if (isMangled) throw "illegal-byte-sequence";
      return entry;
    };
    return entries;
  }

  /** The shim's stream writes from where the file once ended, over whatever others have added since. */
  appendViaStream() {
    const fd = openSync(this.path, constants.O_WRONLY | constants.O_APPEND | constants.O_NONBLOCK);
    if (fstatSync(fd, { bigint: true }).ino === this.metadataHash().lower) return new Appender(fd);
    closeSync(fd);
    throw "no-entry";
  }

  /** The inode alone. The shim adds the time of the last write, so another writer's append looks like another file. */
  metadataHash() {
    return { ...this.inner.metadataHash(), upper: 0n };
  }

  /** @type {(pathFlags: object, name: string) => object} */
  metadataHashAt(pathFlags, name) {
    return { ...this.inner.metadataHashAt(pathFlags, name), upper: 0n };
  }

  [Symbol.dispose]() {
    this.inner[Symbol.dispose]();
  }

  /**
   * Whether a regular file has this name, within the sandbox.
   * @param {string} name
   */
  #holds(name) {
    try {
      return this.inner.statAt({}, name).type === "regular-file";
    } catch {
      return false;
    }
  }
}

const methods = /** @type {Record<string, Function>} */ (/** @type {unknown} */ (Descriptor.prototype));
for (const name of Object.getOwnPropertyNames(/** @type {any} */ (shim.types.Descriptor).prototype)) {
  if (name === "constructor") continue;
  const own = methods[name];
  /** @this {Descriptor} */
  methods[name] = function (/** @type {unknown[]} */ ...values) {
    if (values.some(wouldBeMisread)) throw "illegal-byte-sequence";
    try {
      return own ? own.apply(this, values) : this.inner[name](...values);
    } catch (thrown) {
      throw thrown instanceof Error ? errorCode(thrown) : thrown;
    }
  };
}

/**
 * The shim takes a backslash for a separator on every system, and so would open another file than the one named.
 * @param {unknown} path
 */
function wouldBeMisread(path) {
  return sep === "/" && typeof path === "string" && path.includes("\\");
}

/** An output stream on a file that was opened for appending. Each write has reached the file when it returns. */
class Appender extends OutputStream {
  /** @param {number} fd */
  constructor(fd) {
    super();
    this.fd = fd;
  }

  checkWrite() {
    return APPEND_BYTES;
  }

  /** @param {Uint8Array} bytes */
  write(bytes) {
    try {
      for (let written = 0; written < bytes.length; ) written += writeSync(this.fd, bytes, written);
    } catch (failure) {
      throw { tag: "last-operation-failed", val: new StreamFailure(failure) };
    }
  }

  /** @param {Uint8Array} bytes */
  blockingWriteAndFlush(bytes) {
    this.write(bytes);
  }

  blockingFlush() {}

  [Symbol.dispose]() {
    closeSync(this.fd);
  }
}

/**
 * Gives a file the owner and mode of the one that it will replace, if there is one.
 * @param {string} replaced
 * @param {string} path
 */
function copyAccess(replaced, path, extraMode = 0) {
  const old = ifPossible(() => lstatSync(replaced));
  if (!old?.isFile()) return;
  // Through a descriptor, so that a link put in the file's place is not followed.
  const fd = ifPossible(() => openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK));
  if (fd === undefined) return;
  // Not every file system has owners and modes, and only root may give a file away.
  ifPossible(() => fchownSync(fd, UNCHANGED, old.gid));
  ifPossible(() => fchownSync(fd, old.uid, UNCHANGED));
  ifPossible(() => fchmodSync(fd, (old.mode & PERMISSIONS) | extraMode));
  closeSync(fd);
}

/**
 * @template T
 * @param {() => T} attempt
 */
function ifPossible(attempt) {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

/**
 * Grants each directory under the name given, and under its absolute one.
 * @param {string[]} directories
 */
export function createFilesystem(directories) {
  const names = directories.flatMap((directory) => [directory, resolve(directory)]);
  const paths = Object.fromEntries(names.map((name) => [name, resolve(name)]));
  const { preopens } = shim.createFilesystem({
    preopens: paths,
    enableMutateDirectory: true,
    performance: { mainThreadFilesystem: true },
  });
  return {
    preopens: {
      getDirectories: () => preopens.getDirectories().map(([inner, name]) => [new Descriptor(inner, paths[name]), name]),
    },
    types: {
      ...shim.types,
      Descriptor,
      filesystemErrorCode: (/** @type {{payload: unknown}} */ failure) => errorCode(failure.payload),
    },
  };
}
