/** Datasets on the Hugging Face Hub. Its own client resolves and lists, over our requests. */
import { unescape } from 'node:querystring';
import type { ListFileEntry } from '@huggingface/hub';
import { DogearError, quoteWhole } from '../../../../errors.js';
import { missingPeer } from '../../../../peer.js';
import { SharedWork, unreadable, type Compression, type DataFile } from '../../file.js';
import { GLOB_SIGN, matchGlob } from '../glob.js';
import { KeyTree } from '../key-tree.js';
import type { Commits } from '../pattern.js';
import { readRange } from './download.js';
import { bodyOf, get, type HttpResource } from './request.js';
import { persevere } from './retries.js';

/** Two kinds of revision have slashes of their own. In any other, a slash is written %2F. */
const HUB_URL =
  /^(hf:\/\/datasets\/([\w.-]+\/[\w.-]+)(?:@(refs\/(?:pr|convert)\/[\w-]+|[^/]+))?\/)(.+)$/s;
const COMMIT = /^[\da-f]{40}$/;
const ADVICE = {
  denied:
    'Check the name of the dataset. If it is private or gated, set HF_TOKEN to a token that may ' +
    'read it, and accept its terms on the Hub.',
  missing: 'Check the name of the dataset, its revision and the path.',
};

type Client = typeof import('@huggingface/hub');
type Entry = ListFileEntry & { key: string };

const resolutions = new SharedWork<string>();
/** A commit never changes, and the Hub limits its calls, so later epochs do not list again. */
const listings = new Map<string, Promise<Entry[]>>();

/**
 * The files that an `hf://` URL or glob names, and the commit that they are of. That is the one in
 * `known` if its revision is there.
 */
export async function findOnHub(
  url: string,
  known: Commits,
): Promise<{ files: DataFile[]; commits: Commits }> {
  const [, root, name, spelt = 'main', glob] = HUB_URL.exec(url) ?? [];
  if (!root) {
    const expected = 'hf://datasets/OWNER/NAME/PATH, with @REVISION after NAME if you like';
    // A token may have been put where a URL has its password or its query.
    const found = quoteWhole(url.replace(/\/\/[^/]*@/, '//…@').replace(/\?.*=.*/s, '?…'));
    throw new DogearError('INVALID_ARGUMENT', `Expected ${expected}; found ${found}.`);
  }
  const client = await import('@huggingface/hub').catch(
    missingPeer('@huggingface/hub', 'An hf:// URL'),
  );
  const dataset = new HubDataset(client, name, url);
  const revision = unescape(spelt);
  const label = `${name}@${revision}`;
  const commit = COMMIT.test(revision)
    ? revision
    : (known[label] ?? (await dataset.resolve(revision)));

  const [plain] = glob.split(GLOB_SIGN, 1);
  const folder = plain.slice(0, plain.lastIndexOf('/') + 1);
  const isDeep = /\/|\*\*/.test(glob.slice(folder.length));
  const tree = new KeyTree(await dataset.list(commit, folder, isDeep), (path) => root + path);
  const entries = (await matchGlob(tree, glob)).flatMap((path) => tree.at(path));
  return {
    files: entries.map((entry) => dataset.fileOf(commit, entry, root + entry.path)),
    commits: commit === revision ? {} : { [label]: commit },
  };
}

class HubDataset {
  readonly #hubUrl = (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  readonly #token = process.env.HF_TOKEN?.trim();

  constructor(
    private readonly client: Client,
    private readonly name: string,
    /** What errors name. */
    private readonly pattern: string,
  ) {
    if (!/^https?:\/\//.test(this.#hubUrl) || !URL.canParse(this.#hubUrl)) {
      throw new DogearError('INVALID_ARGUMENT', 'HF_ENDPOINT must be an http or https URL.');
    }
    if (/[^!-~]/.test(this.#token ?? '')) {
      const problem = 'HF_TOKEN has a space, a line end or another sign that no token has.';
      throw new DogearError('INVALID_ARGUMENT', `${problem} Set it to the token alone.`);
    }
  }

  resolve(revision: string): Promise<string> {
    const { name } = this;
    return resolutions.join(JSON.stringify([this.#hubUrl, name, revision]), () =>
      this.#ask(async (access) => {
        const options = { name, revision, additionalFields: ['sha' as const], ...access };
        const { sha } = await this.client.datasetInfo(options);
        if (!COMMIT.test(sha)) throw new Error('the revision has no commit');
        return sha;
      }),
    );
  }

  list(commit: string, folder: string, recursive: boolean): Promise<Entry[]> {
    const repo = { type: 'dataset' as const, name: this.name };
    const options = { repo, revision: commit, path: folder.slice(0, -1), recursive };
    const key = JSON.stringify([this.#hubUrl, options]);
    const listing =
      listings.get(key) ??
      this.#ask(async (access) => {
        const entries: Entry[] = [];
        for await (const entry of this.client.listFiles({ ...options, ...access })) {
          if (entry.type === 'file') entries.push({ ...entry, key: entry.path });
        }
        return entries;
      });
    listings.set(key, listing);
    listing.catch(() => listings.delete(key));
    return listing;
  }

  fileOf(commit: string, { path, size, oid, lfs }: Entry, location: string): DataFile {
    const escaped = path.split('/').map(encodeURIComponent).join('/');
    const url = `${this.#hubUrl}/datasets/${this.name}/resolve/${commit}/${escaped}`;
    const resource = { ...this.#resourceAt(url, location), hasAnswered: true };
    const digest = lfs?.oid ?? oid ?? `${commit} ${path}`;
    return {
      location,
      id: url,
      path: location,
      size,
      version: digest,
      remote: true,
      // Sampling thousands of files would use up the Hub's rate limit before the first row.
      listed: { digest, compression: compressionByName(path) },
      read: (start, end, signal) => readRange(resource, { size }, start, end, signal),
    };
  }

  async #ask<T>(call: (access: { hubUrl: string; fetch: typeof fetch }) => Promise<T>): Promise<T> {
    try {
      return await call({ hubUrl: this.#hubUrl, fetch: (url) => this.#fetch(String(url)) });
    } catch (error) {
      if (error instanceof DogearError) throw error;
      throw unreadable(this.pattern, 'The reply is not what the Hub gives. Check HF_ENDPOINT.');
    }
  }

  #fetch(url: string): Promise<Response> {
    const resource = this.#resourceAt(url, this.pattern);
    return persevere(resource, async () => {
      const response = await get(resource, {});
      const chunks: Buffer[] = [];
      for await (const chunk of bodyOf(response)) chunks.push(chunk);
      const headers = { link: String(response.headers.link ?? '') };
      return new Response(Buffer.concat(chunks), { headers });
    });
  }

  #resourceAt(url: string, location: string): HttpResource {
    const token = this.#token;
    const bearer = token ? { origin: new URL(this.#hubUrl).origin, token } : undefined;
    return { url: new URL(url), location, bearer, advice: ADVICE };
  }
}

function compressionByName(path: string): Compression | undefined {
  if (/\.(t?gz|gzip)$/i.test(path)) return 'gzip';
  return /\.(t?zst|zstd)$/i.test(path) ? 'zstd' : undefined;
}
