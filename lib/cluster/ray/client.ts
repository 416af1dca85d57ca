/** Ray's dashboard over HTTP. It answers `fetch` with 405, taking it for a browser. */
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import pRetry from 'p-retry';
import WebSocket from 'ws';
import { DogearError, quote, quoteWhole } from '../../errors.js';

/** What a proxy answers while Ray is away, and Ray while it is overloaded. */
const PASSING_STATUSES = [429, 502, 503, 504];
/** Ray's answer to any exception, whether it passes or not. Its body says which. */
const INTERNAL_ERROR = 500;

interface Call {
  body?: Uint8Array | object;
  signal?: AbortSignal;
  /** Asked after an internal error, before the request is made again. */
  isStillNeeded?(): Promise<boolean>;
}

interface Reply {
  status: number;
  body: string;
}

export class RayClient {
  readonly url: URL;
  readonly #headers: Record<string, string>;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(
    url: string | URL,
    readonly timeoutMs: number,
    token?: string,
  ) {
    this.url = readUrl(String(url));
    this.#headers = token ? { authorization: `Bearer ${token}` } : {};
    this.#transport = this.url.protocol === 'https:' ? https : http;
    this.#agent = new this.#transport.Agent({ maxSockets: 8 });
  }

  /** Tries only briefly, so that a wrong URL is reported within a second. */
  async greet(signal: AbortSignal): Promise<void> {
    const reply = await this.#persevere('GET', 'api/version', { signal }, 3);
    if (!reply.body.includes('"ray_version"')) throw this.#refusal('GET api/version', reply);
  }

  /** Gives the reply's JSON, or `undefined` for 404. Outages of up to `timeoutMs` are sat out. */
  async call<Result>(method: string, path: string, call: Call = {}): Promise<Result | undefined> {
    const reply = await this.#persevere(method, path, call, Infinity);
    if (reply.status === 404 && method === 'GET') return undefined;
    if (reply.status !== 200) throw this.#refusal(`${method} ${path}`, reply);
    try {
      return JSON.parse(reply.body || '{}');
    } catch {
      throw this.#refusal(`${method} ${path}`, reply);
    }
  }

  openSocket(path: string): WebSocket {
    const options = { headers: this.#headers, handshakeTimeout: this.timeoutMs };
    // The dashboard passes an offer of compression on to its back end, and then cannot read it.
    return new WebSocket(new URL(path, this.url), { ...options, perMessageDeflate: false });
  }

  /** Repeats a request that may have failed for a passing reason, for `timeoutMs` at most. */
  #persevere(method: string, path: string, call: Call, retries: number): Promise<Reply> {
    const attempt = async (): Promise<Reply> => {
      const reply = await this.#send(method, path, call);
      if (reply.status === INTERNAL_ERROR) throw this.#refusal(`${method} ${path}`, reply);
      return reply;
    };
    return pRetry(attempt, {
      ...{ retries, minTimeout: 100, maxTimeout: 2000, maxRetryTime: this.timeoutMs },
      shouldRetry: ({ error }) =>
        (error as DogearError).code !== 'CLUSTER_REFUSED' || (call.isStillNeeded?.() ?? true),
      signal: call.signal,
    });
  }

  async #send(method: string, path: string, { body, signal }: Call): Promise<Reply> {
    const options = { method, headers: this.#headers, agent: this.#agent, timeout: this.timeoutMs };
    try {
      const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
        const request = this.#transport.request(new URL(path, this.url), { ...options, signal });
        request.on('timeout', () => request.destroy(new Error(`silent for ${this.timeoutMs} ms`)));
        request.on('response', resolve).on('error', reject);
        request.end(body instanceof Uint8Array ? body : JSON.stringify(body));
      });
      const reply = { status: response.statusCode as number, body: await text(response) };
      if (PASSING_STATUSES.includes(reply.status)) throw new Error(`status ${reply.status}`);
      return reply;
    } catch (cause) {
      signal?.throwIfAborted();
      const { code, message } = cause as NodeJS.ErrnoException;
      const problem = `Could not reach Ray at ${quoteWhole(this.url.href)}: ${code ?? message}.`;
      const advice = 'Check that the cluster and any tunnel to its dashboard are up.';
      throw new DogearError('CLUSTER_UNREACHABLE', `${problem} ${advice}`, { cause });
    }
  }

  #refusal(request: string, { status, body }: Reply): DogearError {
    // The last line of a Python traceback is the one that names the cause.
    const reason = quoteWhole(body.trim().split('\n').pop()?.slice(0, 300) ?? '');
    const advice =
      status === 401 || status === 403
        ? "Set RAY_AUTH_TOKEN, or the option token, to the cluster's token."
        : "Check that this is a Ray dashboard, usually on port 8265, and see that cluster's logs.";
    const problem = `${quoteWhole(this.url.href)} answered ${request} with ${status} ${reason}.`;
    return new DogearError('CLUSTER_REFUSED', `${problem} ${advice}`);
  }
}

function readUrl(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search) {
    if (!url.pathname.endsWith('/')) url.pathname += '/';
    return url;
  }
  const expected = "Ray's dashboard, such as http://127.0.0.1:8265, with no password or query";
  const found = quote(address.replace(/^(\w+:\/\/)?.*@/s, '$1…@').replace(/\?.*/s, '?…'));
  throw new DogearError('INVALID_ARGUMENT', `url must be that of ${expected}; found ${found}.`);
}
