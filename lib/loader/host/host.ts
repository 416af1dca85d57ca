import type { DatasetFunction } from '../../data/dataset.js';
import type { Request, Setup } from '../messages.js';
import { importDataset } from './import-dataset.js';
import { Opener } from './opener.js';
import type { Outlet } from './outbox.js';
import { Producer } from './producer.js';

/** A worker's side of the loader: it runs the partitions that it is asked to. */
export class Host {
  readonly #producers = new Map<number, Producer>();
  #opener: Opener | undefined;

  constructor(
    readonly outlet: Outlet,
    readonly create?: DatasetFunction<unknown, unknown>,
  ) {}

  handle(request: Request): void {
    if (request.type === 'setup') return void this.#load(request.setup);
    if (request.type === 'exit') {
      const stopped = Array.from(this.#producers.values(), (producer) => producer.stop());
      return void Promise.all(stopped).then(() => this.outlet.exit());
    }
    const { feed } = request;
    if (request.type === 'read') return this.#producers.get(feed)?.order(request.rows);
    if (request.type === 'close') return void this.#producers.get(feed)?.stop();
    const producer = new Producer(this.#opener as Opener, request.start, feed, this.outlet);
    this.#producers.set(feed, producer);
    void producer.done.then(() => this.#producers.delete(feed));
  }

  async #load(setup: Setup): Promise<void> {
    try {
      this.#opener = new Opener(this.create ?? (await importDataset(setup.module)), setup);
    } catch (error) {
      return this.outlet.send({ type: 'unloadable', error: error ?? new Error(String(error)) });
    }
    this.outlet.send({ type: 'ready' });
  }
}
