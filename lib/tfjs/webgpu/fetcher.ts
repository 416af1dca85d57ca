import { BLOCK, type Excerpt, type Fetcher, type FetchRequest } from '../../state/device.js';
import { dataKind, viewAs, type HostTensor, type LiveTensor } from '../../state/values.js';
import { Mirrors, warnOfFallback } from '../mirrors.js';
import { GpuPin } from './backend.js';
import type { Gpu } from './gpu.js';
import { Submission } from './submission.js';
import { findChanges, readBlocks, readInPieces, type Mirrored } from './transfer.js';
import { FetchedBlocks, toPlanes } from './words.js';

/** Past this share of changed blocks, reading a whole tensor is quicker than gathering them. */
const MOST_GATHERED = 1 / 2;

/** A baseline's twin on a GPU, with a buffer for each plane. */
class Mirror {
  readonly buffers: GPUBuffer[] = [];
  readonly gpu: Gpu;
  readonly #casts: string;

  constructor(like: GpuPin) {
    this.gpu = like.gpu;
    this.#casts = castsOf(like);
  }

  /** Whether equal words would mean equal values. */
  fits(pin: GpuPin): boolean {
    return this.gpu === pin.gpu && this.#casts === castsOf(pin);
  }

  addPlane(length: number): GPUBuffer {
    return this.buffers[this.buffers.push(this.gpu.createStorage(4 * length)) - 1];
  }

  free(): void {
    for (const buffer of this.buffers.splice(0)) buffer.destroy();
  }
}

/** One tensor on its way to the host. */
interface Job {
  pin: GpuPin;
  held: HostTensor | undefined;
  mirror?: Mirror;
  fetched?: FetchedBlocks;
}

/**
 * Compares tensors with mirrors of a baseline on the GPU, and reads back the blocks that differ. The
 * host's copy is the truth, so a mirror that is in any doubt is dropped, and made again when needed.
 */
export class GpuFetcher implements Fetcher {
  readonly #mirrors = new Mirrors<Mirror>(this);
  /** Those of the last fetch, which are ahead of the baseline until it has taken the delta. */
  #updated: (Mirror | undefined)[] = [];
  readonly #failed = new WeakSet<Gpu>();

  /** While `keepsMirrors` says no, each tensor is read whole. */
  constructor(readonly keepsMirrors: () => boolean) {}

  async fetch(requests: FetchRequest[]): Promise<Excerpt[][]> {
    const jobs = requests.map(({ pin, held }): Job => ({ pin: pin as GpuPin, held }));
    for (const job of jobs) {
      const mirror = job.held && this.#mirrors.get(job.held);
      if (mirror?.fits(job.pin) && this.keepsMirrors())
        job.mirror = this.#mirrors.take(job.held as HostTensor);
    }
    const gpus = new Set(jobs.map(({ pin }) => pin.gpu));
    this.#dropMirrors(gpus);
    try {
      for (const gpu of gpus) {
        await this.#fetchFrom(
          gpu,
          jobs.filter(({ pin }) => pin.gpu === gpu),
        );
      }
    } finally {
      this.#updated = jobs.map(({ mirror }) => mirror);
    }
    return jobs.map(({ fetched }) => (fetched as FetchedBlocks).excerpts());
  }

  remember(helds: HostTensor[]): void {
    for (const [index, mirror] of this.#updated.splice(0).entries()) {
      if (mirror) this.#mirrors.set(helds[index], mirror);
    }
  }

  clear(): void {
    this.#dropMirrors(new Set());
    for (const mirror of this.#updated.splice(0)) mirror?.free();
  }

  /** Tells of a lost device, unless it is about to be read, which throws. */
  #dropMirrors(inUse: Set<Gpu>): void {
    const lost = [...this.#mirrors.values()].find(({ gpu }) => gpu.loss && !inUse.has(gpu));
    if (lost) warnOfFallback(`The device was lost: ${lost.gpu.loss}`);
    this.#mirrors.keepOnly(new Set());
  }

  async #fetchFrom(gpu: Gpu, jobs: Job[]): Promise<void> {
    const isMirrored = this.keepsMirrors() && !this.#failed.has(gpu);
    try {
      if (isMirrored) await compare(gpu, jobs);
      await read(gpu, jobs, isMirrored);
      await Promise.all(jobs.map(({ pin }) => pin.copied));
    } catch (error) {
      await readWithLittleMemory(gpu, jobs);
      if (isMirrored) warnOfFallback(error);
      this.#failed.add(gpu);
    }
  }
}

/** Reads whole tensors that are on a GPU, as they are at the call, in one submission. */
export async function download(tensors: LiveTensor[]): Promise<HostTensor[]> {
  const requests = tensors.map((tensor) => ({ pin: new GpuPin(tensor), held: undefined }));
  try {
    const fetched = await new GpuFetcher(() => false).fetch(requests);
    return tensors.map(({ dtype, shape }, index) => {
      const data = viewAs(dataKind(dtype), fetched[index][0].bytes.buffer as ArrayBuffer);
      return { $dogear: 'tensor', dtype, shape: [...shape], data: data as HostTensor['data'] };
    });
  } finally {
    for (const { pin } of requests) pin.release();
  }
}

/** Decides which blocks to read of each tensor that the host has an older version of. */
async function compare(gpu: Gpu, jobs: Job[]): Promise<void> {
  const known = jobs.filter(({ pin, held, mirror }) => mirror || (held && !isCast(pin)));
  if (known.length === 0) return;
  for (const { pin } of known) pin.flush();
  let changes: number[][] = [];
  await Submission.run(gpu, (submission) => {
    const tensors = known.map((job): Mirrored => {
      if (!job.mirror) {
        job.mirror = new Mirror(job.pin);
        for (const words of toPlanes(job.held as HostTensor)) {
          gpu.write(job.mirror.addPlane(words.length), words);
        }
      }
      return { pin: job.pin, mirror: job.mirror.buffers };
    });
    changes = findChanges(submission, tensors);
  });
  for (const [index, job] of known.entries()) {
    const areFew = changes[index].length * BLOCK <= job.pin.length * MOST_GATHERED;
    job.fetched = new FetchedBlocks(job.pin, areFew ? changes[index] : undefined);
  }
}

/** Reads what has changed, and all of a tensor that is new. A new one gets its mirror meanwhile. */
async function read(gpu: Gpu, jobs: Job[], isMirrored: boolean): Promise<void> {
  const all = jobs.map((job) => (job.fetched ??= new FetchedBlocks(job.pin)));
  const wanted = all.filter(({ blocks }) => blocks?.length !== 0);
  if (wanted.length === 0) return;
  for (const { pin } of wanted) pin.flush();
  await Submission.run(gpu, (submission) => {
    for (const job of isMirrored ? jobs : []) {
      if (job.mirror) continue;
      job.mirror = new Mirror(job.pin);
      for (const { buffer } of job.pin.planes) {
        submission.copy(buffer, job.mirror.addPlane(job.pin.length));
      }
    }
    readBlocks(submission, wanted);
  });
}

/** The last resort. The likely cause of a failure is a full device, so the mirrors go first. */
async function readWithLittleMemory(gpu: Gpu, jobs: Job[]): Promise<void> {
  for (const job of jobs) {
    job.mirror?.free();
    job.mirror = undefined;
  }
  try {
    for (const job of jobs) {
      await job.pin.copied;
      await readInPieces((job.fetched = new FetchedBlocks(job.pin)));
    }
  } catch (cause) {
    throw gpu.unreadable(cause);
  }
}

function isCast({ planes }: GpuPin): boolean {
  return planes.some((plane) => plane.isCast);
}

function castsOf({ planes }: GpuPin): string {
  return planes.map((plane) => plane.isCast).join();
}
