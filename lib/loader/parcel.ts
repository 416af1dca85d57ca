/** Carries a message to another thread or process, with what a structured clone would lose. */
import { isSharedArrayBuffer } from 'node:util/types';
import { Deserializer, Serializer } from 'node:v8';
import { isError } from '../data/origin.js';
import { copyRow, type CopyBinary } from '../data/row.js';
import { describe, DogearError } from '../errors.js';
import { copyBinary, type Binary, type BinaryKind } from '../state/values.js';

/** Below this, moving an ArrayBuffer to another thread costs more than copying it. */
const SMALLEST_TO_MOVE = 16 * 1024;

/** The parts of a message that need more than a structured clone. */
export interface Attachments {
  /** A clone turns these into Uint8Arrays. */
  buffers: Uint8Array[];
  movable: ArrayBuffer[];
  /** Of rows that are too deep to be cloned from the top. See `copyRow`. */
  joints: object[];
}

/**
 * Makes the one copy that a message's binary data needs, and lists those copies. One serves many
 * messages: V8 makes a function that is assigned to a field in its old generation, so a packer that
 * was thrown away would keep all that it lists alive until a major collection.
 */
export class Packer {
  readonly #buffers: Uint8Array[] = [];
  readonly #movable: ArrayBuffer[] = [];
  readonly #joints: object[] = [];

  readonly copyBinary: CopyBinary = (value, kind) => this.#add(copyBinary(value, kind), kind);

  /** For data that nothing else holds, which needs a copy only if it is part of a larger buffer. */
  readonly takeBinary: CopyBinary = (value, kind) =>
    value.byteLength >= SMALLEST_TO_MOVE && value.byteLength === memoryOf(value).byteLength
      ? this.#add(value, kind)
      : this.copyBinary(value, kind);

  constructor() {
    this.copyBinary.joints = this.takeBinary.joints = this.#joints;
  }

  /** Hands over what it has listed, and begins the next message. */
  finish(): Attachments {
    return {
      buffers: this.#buffers.splice(0),
      movable: this.#movable.splice(0),
      joints: this.#joints.splice(0),
    };
  }

  #add(own: Binary, kind: BinaryKind): Binary {
    if (kind === 'Buffer') this.#buffers.push(own as Buffer);
    if (own.byteLength >= SMALLEST_TO_MOVE) this.#movable.push(memoryOf(own));
    return own;
  }
}

function memoryOf(value: Binary): ArrayBuffer {
  return ArrayBuffer.isView(value) ? (value.buffer as ArrayBuffer) : value;
}

/** Copies `args` as a row is copied, except that memory made to be shared stays so. */
export function copyArgs<Args>(args: Args, binary = copyBinary, onShared?: () => void): Args {
  const unlessShared: CopyBinary = (value, kind) => {
    if (!ArrayBuffer.isView(value) || !isSharedArrayBuffer(value.buffer)) {
      return binary(value, kind);
    }
    onShared?.();
    return value;
  };
  return copyRow(args, unlessShared, 'args');
}

export interface Parcel<Message> {
  /** They come first, so that a clone finds them done when it meets them again in the message. */
  joints?: object[];
  dogear: Message;
  buffers: Uint8Array[];
}

export function wrap<Message extends object>(
  message: Message,
  attachments?: Attachments,
): Parcel<Message> {
  const dogear = 'error' in message ? { ...message, error: packError(message.error) } : message;
  return { joints: attachments?.joints, dogear, buffers: attachments?.buffers ?? [] };
}

/** Gives nothing for a message that a dataset's own code sent. */
export function unwrap<Message extends object>(parcel: unknown): Message | undefined {
  const { dogear, buffers } = (parcel ?? {}) as Partial<Parcel<Message>>;
  if (!dogear || !buffers) return undefined;
  // One clone keeps shared references, so these are the very arrays that the message holds.
  for (const buffer of buffers) Object.setPrototypeOf(buffer, Buffer.prototype);
  if (!('error' in dogear)) return dogear;
  return { ...dogear, error: unpackError(dogear.error as PackedError) };
}

/**
 * For a process. Node's own serializer would make each typed array a view on the whole message,
 * so that a row's `.buffer` held other rows' bytes.
 */
export function seal(parcel: Parcel<object>): { dogear: Buffer } {
  const serializer = new Serializer();
  serializer.writeHeader();
  serializer.writeValue(parcel);
  return { dogear: serializer.releaseBuffer() };
}

export function unseal(sealed: unknown): unknown {
  const { dogear } = (sealed ?? {}) as { dogear?: Buffer };
  if (!dogear) return undefined;
  const deserializer = new Deserializer(dogear);
  deserializer.readHeader();
  return deserializer.readValue();
}

/** A thrown value as plain data. A structured clone would drop an error's code, or throw. */
type PackedError =
  | { value: unknown }
  | {
      name: string;
      message: string;
      stack: string | undefined;
      fields: [string, PackedError][];
      errors: PackedError[] | undefined;
    };

const CLASSES = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];
/** Ends a chain of causes that leads back to itself. */
const MOST_CAUSES = 8;

function packError(thrown: unknown, depth = 0): PackedError {
  if (!isError(thrown) || depth > MOST_CAUSES) return { value: copyOrDescribe(thrown) };
  const keys = new Set([...Object.keys(thrown), ...['code', 'cause'].filter((k) => k in thrown)]);
  const pack = (value: unknown): PackedError => packError(value, depth + 1);
  return {
    name: String(thrown.name),
    message: String(thrown.message),
    stack: thrown.stack && String(thrown.stack),
    fields: [...keys].map((key) => [key, pack(Reflect.get(thrown, key))]),
    errors: thrown instanceof AggregateError ? thrown.errors.map(pack) : undefined,
  };
}

/** An error of a user's own class comes back as an `Error` with that name. */
function unpackError(packed: PackedError): unknown {
  if ('value' in packed) return packed.value;
  const { name, message, stack, fields, errors } = packed;
  let error: Error;
  if (errors) error = new AggregateError(errors.map(unpackError), message);
  else if (name === 'DogearError') error = new DogearError('DATASET_FAILED', message);
  else error = new (CLASSES.find((known) => known.name === name) ?? Error)(message);
  if (error.name !== name) error.name = name;
  error.stack = stack;
  for (const [key, value] of fields) {
    const field = { value: unpackError(value), enumerable: key !== 'cause' };
    Object.defineProperty(error, key, { ...field, writable: true, configurable: true });
  }
  return error;
}

function copyOrDescribe(value: unknown): unknown {
  try {
    return copyRow(value);
  } catch {
    return describe(value);
  }
}
