/** A stand-in for a paid chat API, on loopback. It has limits and bad moods, and no model. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

/** Fills at a steady rate, and holds one second of it. */
class Allowance {
  #left: number;
  #at = performance.now();

  constructor(readonly perSecond: number) {
    this.#left = perSecond;
  }

  msUntil(amount: number): number {
    const now = performance.now();
    this.#left = Math.min(this.perSecond, this.#left + ((now - this.#at) * this.perSecond) / 1000);
    this.#at = now;
    return (1000 * (Math.min(amount, this.perSecond) - this.#left)) / this.perSecond;
  }

  take(amount: number): void {
    this.#left -= amount;
  }
}

export interface Terms {
  requestsPerMinute: number;
  tokensPerMinute: number;
  /** How long it takes over a text. With `Infinity` it never answers. */
  latencyMs(text: string): number;
  /** Such a text gets status 400. */
  isBad(text: string): boolean;
  /** Hears of each call that counts against the limits. */
  onAccepted?(text: string, status: number): void;
}

const USUAL: Terms = {
  requestsPerMinute: 12_000,
  tokensPerMinute: 300_000,
  latencyMs: () => (Math.random() < 0.01 ? 1000 : 20 + 40 * Math.random()),
  isBad: (text) => text.length > 400,
};

const LABELS = {
  person: /\b(person|someone|who|born)\b/,
  animal: /\b(animals?|birds?|fish(es)?|insects?|mammals?)\b/,
  plant: /\b(plants?|trees?|shrubs?|herbs?|flowers)\b/,
};

export const tokensOf = (text: string): number => Math.ceil(text.length / 4);

export class SimulatedService {
  /** While this is set, it answers 503. */
  isDown = false;
  /** How often it has answered 429. */
  refusals = 0;
  readonly #requests: Allowance;
  readonly #tokens: Allowance;
  // A client that is killed leaves its request unfinished.
  readonly #server = createServer(
    (...both) => void this.#serve(...both).catch(() => both[1].destroy()),
  );

  private constructor(readonly terms: Terms) {
    this.#requests = new Allowance(terms.requestsPerMinute / 60);
    this.#tokens = new Allowance(terms.tokensPerMinute / 60);
  }

  static async start(terms: Partial<Terms> = {}): Promise<SimulatedService> {
    const service = new SimulatedService({ ...USUAL, ...terms });
    await once(service.#server.listen(0, '127.0.0.1'), 'listening');
    return service;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const closing = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    await closing;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, body: object, headers = {}): void => {
      response.writeHead(status, { 'content-type': 'application/json', ...headers });
      response.end(JSON.stringify(body));
    };
    const { messages } = (await json(request)) as { messages: { content: string }[] };
    const text = messages[messages.length - 1].content;
    if (this.isDown) return send(503, { error: { message: 'The service is down.' } });

    const waitMs = Math.max(this.#requests.msUntil(1), this.#tokens.msUntil(tokensOf(text)));
    if (waitMs > 0) {
      this.refusals++;
      const error = { message: 'Rate limit reached.', code: 'rate_limit_exceeded' };
      return send(429, { error }, { 'retry-after': Math.ceil(waitMs / 1000) });
    }
    this.#requests.take(1);
    this.#tokens.take(tokensOf(text));
    const status = this.terms.isBad(text) ? 400 : 200;
    this.terms.onAccepted?.(text, status);
    if (status === 400) {
      return send(400, {
        error: { message: 'The text is refused.', type: 'invalid_request_error' },
      });
    }
    const ms = this.terms.latencyMs(text);
    if (ms === Infinity) return;
    await setTimeout(ms, undefined, { ref: false });
    const [content] = Object.entries(LABELS).find(([, words]) => words.test(text)) ?? ['other'];
    send(200, { choices: [{ index: 0, message: { role: 'assistant', content } }] });
  }
}
