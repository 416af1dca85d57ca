import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** One request, and the things that a network or an endpoint might do with it. */
export class Call {
  constructor(
    readonly incoming: IncomingMessage,
    readonly body: Buffer,
    readonly reply: ServerResponse,
    readonly endpoint: string,
  ) {}

  /** Such as `PUT /bucket/key?partNumber=1`. */
  get line(): string {
    return `${this.incoming.method} ${this.incoming.url}`;
  }

  async pass(edit = (body: Buffer) => body, status?: number): Promise<void> {
    const { statusCode = 500, headers, body } = await this.#forward();
    const edited = edit(body);
    if (edited !== body) headers['content-length'] = String(edited.length);
    this.reply.writeHead(status ?? statusCode, headers).end(edited);
  }

  async loseReply(): Promise<void> {
    await this.#forward();
    this.reply.destroy();
  }

  /** Sends half of the reply, and then hangs up or says no more. */
  async halve(then: 'hang up' | 'stall'): Promise<void> {
    const { statusCode = 500, headers, body } = await this.#forward();
    this.reply.writeHead(statusCode, headers).write(body.subarray(0, body.length / 2), () => {
      if (then === 'hang up') this.reply.destroy();
    });
  }

  fail(status: number, code: string, message = ''): void {
    this.reply
      .writeHead(status)
      .end(`<Error><Code>${code}</Code><Message>${message}</Message></Error>`);
  }

  async #forward() {
    const { method, headers, url: path } = this.incoming;
    const sent = request(this.endpoint, { method, headers, path, agent: false });
    const response = new Promise<IncomingMessage>((resolve, reject) => {
      sent.on('response', resolve).on('error', reject).end(this.body);
    });
    const { statusCode, headers: received } = await response;
    return { statusCode, headers: received, body: await buffer(await response) };
  }
}

/** Stands before `endpoint` for one test. Returns its own endpoint, and the calls that it saw. */
export async function startProxy(endpoint: string, handle: (call: Call) => unknown) {
  const lines: string[] = [];
  const server = createServer(async (incoming, reply) => {
    try {
      const call = new Call(incoming, await buffer(incoming), reply, endpoint);
      lines.push(call.line);
      await handle(call);
    } catch {
      reply.destroy();
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, lines };
}
