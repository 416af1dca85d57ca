/**
 * GET requests with redirects and a limit on silence. They are made with `node:http`,
 * since `fetch` unpacks a body that has a Content-Encoding, whose ranges then mean nothing.
 */
import * as http from 'node:http';
import * as https from 'node:https';
import { DogearError, quoteWhole } from '../../../../errors.js';
import { unreadable } from '../../file.js';
import { RETRY_LIMITS, TransientError, type RequestedFile } from './retries.js';

const MOST_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
const PASSING_STATUSES = [408, 425, 429, 500, 502, 503, 504];

/** Silence is counted in steps, so that a long stretch of work on this thread counts as only one. */
const SILENCE_STEPS = 20;

const POOL = { keepAlive: true, maxSockets: 64, maxFreeSockets: 64 };
const agents = { 'http:': new http.Agent(POOL), 'https:': new https.Agent(POOL) };

/** What is asked for. Its URL may hold secrets, so only `location` is ever shown. */
export interface HttpResource extends RequestedFile {
  url: URL;
  /** It is sent to this origin and to no other. */
  bearer?: { origin: string; token: string };
  /** What to do about a 401 or 403, and about a 404. */
  advice: { denied: string; missing: string };
  /** Where its redirects last led. That is asked first, until it refuses or is out of reach. */
  target?: URL;
}

export interface HttpRequest {
  range?: string;
  signal?: AbortSignal;
  /** Its body may be left unread for long, so it takes no socket from the pool. */
  isHeld?: boolean;
}

/** One attempt. It gives a response of success or of 416, and throws for any other. */
export async function get(
  resource: HttpResource,
  request: HttpRequest,
): Promise<http.IncomingMessage> {
  const { location, bearer, target } = resource;
  let url = target ?? resource.url;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const token = url.origin === bearer?.origin ? bearer.token : '';
    const response = await send(url, token, request).catch((error) => {
      // A mirror may be gone for good, and a reader that closes says nothing of it.
      if (!request.signal?.aborted) resource.target = undefined;
      throw error;
    });
    const { statusCode: status = 0, headers } = response;
    resource.hasAnswered = true;
    if (status === 200 || status === 206 || status === 416) {
      if (redirects > 0) resource.target = url;
      return response;
    }
    // A body that has all come is dropped in a way that keeps its connection.
    if (response.complete) response.resume();
    else response.destroy();
    if (REDIRECTS.includes(status) && headers.location) {
      url = redirectOf(location, headers.location, url);
    } else if (PASSING_STATUSES.includes(status)) {
      throw new TransientError(`HTTP ${status}`, {
        retryAfterMillis: millisOf(headers['retry-after']),
      });
    } else if (target) {
      // Its signature may have expired.
      resource.target = undefined;
      return get(resource, request);
    } else {
      throw refusal(resource, status, headers['x-error-code']);
    }
  }
  throw unreadable(location, `It redirects more than ${MOST_REDIRECTS} times. Check the URL.`);
}

function send(url: URL, token: string, request: HttpRequest): Promise<http.IncomingMessage> {
  const { range, signal, isHeld } = request;
  const headers = {
    'user-agent': 'dogear',
    'accept-encoding': 'identity',
    ...(range && { range }),
    ...(token && { authorization: `Bearer ${token}` }),
  };
  const agent = !isHeld && agents[url.protocol as keyof typeof agents];
  let timer: NodeJS.Timeout | undefined;
  return new Promise<http.IncomingMessage>((resolve, reject) => {
    const sent = (url.protocol === 'https:' ? https : http).get(url, { headers, agent, signal });
    // The wait for a socket of the pool is no silence of the server's.
    sent.once('socket', () => (timer = onSilence((error) => sent.destroy(error))));
    sent.once('response', resolve).on('error', reject);
  }).finally(() => clearTimeout(timer));
}

/** A response's bytes. Only the time that is spent waiting for them counts as silence. */
export async function* bodyOf(response: http.IncomingMessage): AsyncGenerator<Buffer, void> {
  const watch = (): NodeJS.Timeout => onSilence((error) => response.destroy(error));
  let timer = watch();
  try {
    for await (const chunk of response) {
      clearTimeout(timer);
      yield chunk;
      timer = watch();
    }
  } finally {
    clearTimeout(timer);
  }
}

function onSilence(end: (error: Error) => void): NodeJS.Timeout {
  const { silenceMillis } = RETRY_LIMITS;
  const message = `the server stalled, and sent nothing for ${silenceMillis / 1000} s`;
  let steps = 0;
  const timer = setInterval(() => {
    if (++steps < SILENCE_STEPS) return;
    clearInterval(timer);
    end(new TransientError(message, { isSilence: true }));
  }, silenceMillis / SILENCE_STEPS);
  return timer;
}

function redirectOf(location: string, to: string, from: URL): URL {
  const url = URL.canParse(to, from.href) ? new URL(to, from) : undefined;
  if (!url || !(url.protocol in agents)) {
    throw unreadable(location, 'It redirects to what is not an HTTP URL. Check the URL.');
  }
  if (url.origin === from.origin && !url.username && !url.password) {
    [url.username, url.password] = [from.username, from.password];
  }
  return url;
}

/** Retry-After is a number of seconds or a date. */
function millisOf(retryAfter = ''): number {
  const isSeconds = /^[\d.]+$/.test(retryAfter);
  return (isSeconds ? 1000 * Number(retryAfter) : Date.parse(retryAfter) - Date.now()) || 0;
}

function refusal({ location, advice }: HttpResource, status: number, code: unknown): DogearError {
  const found = `HTTP ${status}${/^[a-z]{1,40}$/i.test(String(code ?? '')) ? `, ${code}` : ''}`;
  if (status === 404 || status === 410) {
    const problem = `No file matches ${quoteWhole(location)} (${found}).`;
    return new DogearError('NO_FILES', `${problem} ${advice.missing}`);
  }
  if (status !== 401 && status !== 403) {
    return unreadable(location, `The server answered ${found}. Check the URL.`);
  }
  return unreadable(location, `Access is denied (${found}). ${advice.denied}`);
}
