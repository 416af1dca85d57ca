import { serialize } from 'node:v8';
import { crc32 } from 'node:zlib';
import type { Gauge } from '../../data/plan.js';
import { copyRow } from '../../data/row.js';
import type { Delta } from '../../state/snapshots.js';
import { weigh } from '../../state/values.js';
import type { News, PlacedDelta, Reply, Skip, Start } from '../messages.js';
import { Packer, type Attachments } from '../parcel.js';
import { SKIPS_SHOWN } from '../warnings.js';
import { isWorker } from './identity.js';
import type { Source } from './source.js';

/** A worker's way back to the loader. */
export interface Outlet {
  send(reply: Reply, attachments?: Attachments): void;
  exit(): void;
  /** While this is set, no row should be read, so that what was sent can leave. */
  readonly pause?: Promise<void>;
}

export type Tell = (news: News, attachments?: Attachments) => void;

/** One row in so many is weighed, and stands for the others. */
const SAMPLE = 8;
/** How many first rows of two partitions must be equal for a warning. */
const FIRST_ROWS = 8;

/** Collects a partition's next chunk. */
export class Outbox {
  gauge: Gauge | undefined;
  #rows: unknown[] = [];
  #deltas: PlacedDelta[] = [];
  #skips: Skip[] = [];
  readonly #packer = new Packer();
  #bytes = 0;
  #rowBytes = 0;
  /** The partition's count of rows. There is none while rows are read only to be dropped. */
  #place: number | undefined;
  #stateAt = -1;
  #fresh = false;
  readonly #leavesThread = isWorker();
  /** Of the epoch's first rows, for as long as they are still to be compared. */
  #checksum: number | undefined;

  constructor(
    readonly start: Start,
    readonly tell: Tell,
  ) {
    if (start.given === 0) this.#place = 0;
  }

  get isFull(): boolean {
    return this.#bytes >= this.start.chunkBytes;
  }

  /** The source's next row is the first that the consumer has not had. */
  begin({ fresh, splitsItself }: Source): void {
    this.#place = this.start.given;
    this.#fresh = fresh;
    if (splitsItself && this.#place === 0) this.#checksum = 0;
  }

  add(row: unknown): void {
    const own = this.#own(row);
    if (this.#rows.length % SAMPLE === 0) this.#rowBytes = weigh(own);
    this.#bytes += this.#rowBytes;
    this.#rows.push(own);
    this.#place = (this.#place as number) + 1;
    if (this.#checksum === undefined) return;
    this.#checksum = crc32(serialize(own), this.#checksum);
    if (this.#place === FIRST_ROWS) this.#sendChecksum();
  }

  /** Whether rows have been added since the last delta. */
  get lacksDelta(): boolean {
    return this.#place !== this.#stateAt;
  }

  /** The changes lead to the state after the last row that was added. */
  addDelta(changes: Delta['changes']): void {
    this.#stateAt = this.#place as number;
    this.#deltas.push({ stateAt: this.#stateAt, changes });
  }

  skip({ message }: Error): void {
    const place = this.#place;
    if (place === undefined) return;
    if (this.#skips.at(-1)?.place !== place) this.#skips.push({ place, count: 0, messages: [] });
    const skip = this.#skips[this.#skips.length - 1];
    if (skip.count++ < SKIPS_SHOWN) skip.messages.push(message);
  }

  send(declined = 0): void {
    const [rows, deltas, skips] = [this.#rows, this.#deltas, this.#skips];
    [this.#rows, this.#deltas, this.#skips] = [[], [], []];
    const attachments = this.#packer.finish();
    const { isFull } = this;
    this.#bytes = 0;
    const fraction = this.gauge?.();
    const estimate = fraction && this.#place ? this.#place / fraction : undefined;
    this.tell({ type: 'chunk', rows, deltas, skips, isFull, declined, estimate }, attachments);
  }

  /** Sends what there is while the dataset is at work, and so cannot be asked for its state. */
  sendRows(): void {
    if (this.#rows.length > 0) this.send();
  }

  end(changes: Delta['changes'] | undefined): void {
    if (this.#place !== 0) this.#sendChecksum();
    this.send();
    this.tell({ type: 'ended', changes });
  }

  /** Copies the row now, since its dataset may reuse it for the next. */
  #own(row: unknown): unknown {
    if (!this.#fresh) return copyRow(row, this.#packer.copyBinary);
    return this.#leavesThread ? copyRow(row, this.#packer.takeBinary) : row;
  }

  #sendChecksum(): void {
    if (this.#checksum !== undefined) this.tell({ type: 'began', checksum: this.#checksum });
    this.#checksum = undefined;
  }
}
