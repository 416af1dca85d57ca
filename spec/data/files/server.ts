import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished, vi } from 'vitest';
import { RETRY_LIMITS } from '../../../lib/data/files/locate/http/retries.js';

export type Contents = Record<string, string | Uint8Array>;
export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown;

const hash = (name: string, content: string | Uint8Array) =>
  createHash(name).update(content).digest('hex');

/** A server on loopback for one test. It keeps the requests that it has had. */
export async function listen(handle: Handler) {
  const requests: IncomingMessage[] = [];
  const server = createServer((request, response) => {
    requests.push(request);
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, server };
}

/** Writes the head of the answer to a request for a file, and gives the body that is due. */
export function begin(
  request: IncomingMessage,
  response: ServerResponse,
  content: string | Uint8Array | undefined,
  { ranges = true, etag = true, length = true } = {},
): Buffer {
  if (content === undefined) return (response.writeHead(404), Buffer.alloc(0));
  const bytes = Buffer.isBuffer(content) ? content : Buffer.from(content);
  const range = ranges && request.headers.range?.match(/\d+/g)?.map(Number);
  const body = range ? bytes.subarray(range[0], range[1] + 1) : bytes;
  if (etag) response.setHeader('etag', `"${hash('md5', bytes)}"`);
  if (length) response.setHeader('content-length', body.length);
  if (!range) return (response.writeHead(200), body);
  const extent = body.length > 0 ? `${range[0]}-${range[0] + body.length - 1}` : '*';
  const status = body.length > 0 ? 206 : 416;
  response.writeHead(status, { 'content-range': `bytes ${extent}/${bytes.length}` });
  return body;
}

export const nameOf = ({ url = '' }: IncomingMessage) =>
  decodeURIComponent(url.split('?')[0].slice(1));

export function serving(files: Contents, options?: Parameters<typeof begin>[3]): Handler {
  return (request, response) =>
    response.end(begin(request, response, files[nameOf(request)], options));
}

/** Shortens the waits for one test. */
export function hurry(changes: Partial<typeof RETRY_LIMITS> = {}): void {
  const before = { ...RETRY_LIMITS };
  Object.assign(RETRY_LIMITS, { firstWaitMillis: 0, ...changes });
  onTestFinished(() => void Object.assign(RETRY_LIMITS, before));
}

/**
 * The dataset `owner/name` on a stand-in for the Hub, which `HF_ENDPOINT` names for one test. Its
 * routes and replies are those that `datasetInfo`, `listFiles` and `fileDownloadInfo` in the source
 * of @huggingface/hub use. Files come from a second host, by URLs that are signed.
 */
export async function startHub(files: Contents, token?: string) {
  const commits = new Map<string, Contents>();
  const refs: Record<string, string> = {};
  let signature = 0;
  const push = (files: Contents, ref = 'main') => {
    commits.set((refs[ref] = hash('sha1', `${Math.random()}`)), files);
    return refs[ref];
  };
  const cdn = await listen((request, response) => {
    if (!request.url?.endsWith(`=secret${signature}`)) return response.writeHead(403).end();
    const [commit, ...path] = nameOf(request).split('/');
    response.end(begin(request, response, commits.get(commit)?.[path.join('/')]));
  });
  const hub = await listen((request, response) => {
    const refuse = (status: number, code: string) =>
      response.writeHead(status, { 'x-error-code': code }).end();
    const url = new URL(request.url as string, hub.url);
    const route = /^(?:\/api)?\/datasets\/owner\/name\/(revision|tree|resolve)\/([^/]+)\/?(.*)$/;
    const [, verb, revision, path] = route.exec(url.pathname)?.map(decodeURIComponent) ?? [];
    if (!verb) return refuse(401, 'RepoNotFound');
    if (token && request.headers.authorization !== `Bearer ${token}`) {
      return refuse(request.headers.authorization ? 403 : 401, 'GatedRepo');
    }
    const sha = refs[revision] ?? revision;
    const tree = commits.get(sha);
    if (!tree) return refuse(404, 'RevisionNotFound');
    if (verb === 'revision') return response.end(JSON.stringify({ id: 'owner/name', sha }));
    if (verb === 'resolve') {
      const location = `${cdn.url}/${sha}/${encodeURIComponent(path)}?Signature=secret${signature}`;
      return response.writeHead(302, { location }).end();
    }
    const folder = path && `${path}/`;
    const below = Object.keys(tree).filter((name) => name.startsWith(folder));
    if (below.length === 0) return refuse(404, 'EntryNotFound');
    const entries = below.map((name) => {
      const slash = name.indexOf('/', folder.length);
      return slash < 0 || url.searchParams.get('recursive') === 'true'
        ? {
            type: 'file',
            path: name,
            size: Buffer.byteLength(tree[name]),
            oid: hash('sha1', tree[name]),
          }
        : { type: 'directory', path: name.slice(0, slash), size: 0, oid: sha };
    });
    const from = Number(url.searchParams.get('cursor'));
    url.searchParams.set('cursor', String(from + 2));
    if (from + 2 < entries.length) response.setHeader('link', `<${url}>; rel="next"`);
    response.end(JSON.stringify(entries.slice(from, from + 2)));
  });
  vi.stubEnv('HF_ENDPOINT', hub.url);
  vi.stubEnv('HF_TOKEN', token ?? '');
  onTestFinished(() => void vi.unstubAllEnvs());
  const commit = push(files);
  return { url: 'hf://datasets/owner/name', hub, cdn, commit, push, expire: () => signature++ };
}
