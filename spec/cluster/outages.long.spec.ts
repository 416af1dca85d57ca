import type { ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createCluster } from '../../lib/cluster/index.js';
import { newFolder } from '../folders.js';
import { recordOutput, until } from './launch.js';
import { serve } from './serve.js';

beforeEach(() => {
  for (const name of ['MODE', 'TOKEN', 'TOKEN_PATH']) vi.stubEnv(`RAY_AUTH_${name}`, undefined);
  vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
});
afterEach(() => void (vi.unstubAllEnvs(), vi.restoreAllMocks()));

const REQUESTS = {
  greeting: /^GET \/api\/version$/,
  nodes: /^GET \/api\/v0\/nodes/,
  lookup: /^GET \/api\/packages\//,
  upload: /^PUT \/api\/packages\//,
  submission: /^POST \/api\/jobs\/$/,
  poll: /^GET \/api\/jobs\/[^/]+$/,
  stop: /^POST .*\/stop$/,
};

type Fault = number | 'a dropped connection' | 'half a reply';
const FAULTS: Fault[] = [500, 502, 503, 'a dropped connection', 'half a reply'];

interface Outage {
  request: keyof typeof REQUESTS;
  fault: Fault;
  times?: number;
  /** Whether Ray does what was asked all the same. */
  getsThrough?: boolean;
  /** Whether the polls that follow fail too. */
  spreads?: boolean;
}

function fail(reply: ServerResponse, fault: Fault): void {
  if (typeof fault === 'number') reply.writeHead(fault).end('Traceback:\nRpcError: no GCS\n');
  else if (fault === 'half a reply') reply.write('{', () => reply.destroy());
  else reply.destroy();
}

/** Imitates the Jobs API. A job has the status `status` until it is stopped. */
async function startDashboard(outage: Outage, status = 'SUCCEEDED') {
  const { fault, times = 1, getsThrough = false, spreads = false } = outage;
  const seen = { faults: 0, submitted: [] as string[], jobs: new Map<string, string>() };
  const node = { state: 'ALIVE', resources_total: { CPU: 2 } };

  function act(request: string, path: string, body: string): [number, unknown] {
    const id = path.split('/')[3];
    if (request === 'greeting') return [200, { ray_version: '2.54.0' }];
    if (request === 'nodes') return [200, { data: { result: { result: [node] } } }];
    if (request === 'upload') return [200, {}];
    if (request === 'submission') {
      const { submission_id: id } = JSON.parse(body);
      seen.submitted.push(id);
      if (seen.jobs.has(id)) return [500, `Job with submission_id ${id} already exists.`];
      seen.jobs.set(id, status);
      return [200, {}];
    }
    if (!request || !seen.jobs.has(id)) return [404, ''];
    if (request === 'stop') seen.jobs.set(id, 'STOPPED');
    return [200, { status: seen.jobs.get(id) }];
  }

  const { url } = await serve(async (incoming, reply) => {
    const { method, url } = incoming;
    const body = await text(incoming);
    const request = Object.keys(REQUESTS).find((name) => REQUESTS[name].test(`${method} ${url}`));
    const isHit = request === outage.request || (spreads && seen.faults > 0 && request === 'poll');
    if (isHit && seen.faults < times) {
      seen.faults++;
      if (getsThrough) act(request, url, body);
      return fail(reply, fault);
    }
    const [code, result] = act(request, url, body);
    reply.writeHead(code).end(JSON.stringify(result));
  });

  const run = ({ timeoutMs = 60_000, ...options } = {}) =>
    createCluster({ type: 'ray', url, timeoutMs }).run(['node'], {
      cwd: newFolder(),
      output: recordOutput().output,
      ...options,
    });
  return { seen, run };
}

const ONE_START = [expect.stringMatching(/^dogear-\w+-0-rank-0$/)];

describe.each(FAULTS)('a run on Ray outlasts %s', (fault) => {
  it.each(['greeting', 'nodes', 'lookup', 'upload', 'submission', 'poll'] as const)(
    'in answer to its %s',
    async (request) => {
      const { seen, run } = await startDashboard({ request, fault });
      expect(await run()).toEqual({ restarts: 0 });
      expect(seen).toMatchObject({ faults: 1, submitted: ONE_START });
    },
  );

  it('in answer to a submission that got through, and starts the rank once', async () => {
    const { seen, run } = await startDashboard({ request: 'submission', fault, getsThrough: true });
    expect(await run()).toEqual({ restarts: 0 });
    expect([...seen.jobs.keys()]).toEqual(ONE_START);
    expect(seen.submitted).toHaveLength(fault === 500 ? 1 : 2);
  });

  it('in answer to a stop, and leaves no job', async () => {
    const { seen, run } = await startDashboard({ request: 'stop', fault }, 'RUNNING');
    const stopper = new AbortController();
    const ended = run({ signal: stopper.signal }).catch((reason) => reason);
    await until(() => seen.jobs.size > 0);
    stopper.abort('enough');
    expect(await ended).toBe('enough');
    expect([seen.faults, ...seen.jobs.values()]).toEqual([1, 'STOPPED']);
  });
});

describe('a dashboard that keeps failing', () => {
  it('is greeted four times', async () => {
    const { seen, run } = await startDashboard({ request: 'greeting', fault: 503, times: 5 });
    await expect(run()).rejects.toMatchObject({ code: 'CLUSTER_UNREACHABLE' });
    expect(seen.faults).toBe(4);
  });

  it.each([
    ['submission', 500, 'CLUSTER_REFUSED', /POST api\/jobs\/ with 500 "RpcError: no GCS"/],
    ['poll', 500, 'CLUSTER_REFUSED', /GET api\/jobs\/\S+ with 500 "RpcError: no GCS"/],
    ['submission', 503, 'CLUSTER_UNREACHABLE', /status 503/],
  ] as const)('each %s with %i ends the run', async (request, fault, code, message) => {
    const { run } = await startDashboard({ request, fault, times: Infinity });
    // Only this clock moves, so no reply is late however busy the machine is.
    let now = 0;
    vi.spyOn(performance, 'now').mockImplementation(() => (now += 10_000));
    await expect(run()).rejects.toMatchObject({
      name: 'DogearError',
      code,
      message: expect.stringMatching(message),
    });
  });
});

describe('a job that gets 404', () => {
  it('is not given up while that may be a proxy that reloads', async () => {
    const { seen, run } = await startDashboard({ request: 'poll', fault: 404, times: 2 });
    expect(await run()).toEqual({ restarts: 0 });
    expect(seen).toMatchObject({ faults: 2, submitted: ONE_START });
  });

  it('is stopped all the same, if that was the answer to its stop', async () => {
    const outage = { request: 'stop', fault: 404, times: 3, spreads: true } as const;
    const { seen, run } = await startDashboard(outage, 'RUNNING');
    const stopper = new AbortController();
    const ended = run({ signal: stopper.signal }).catch((reason) => reason);
    await until(() => seen.jobs.size > 0);
    stopper.abort('enough');
    await ended;
    expect([seen.faults, ...seen.jobs.values()]).toEqual([3, 'STOPPED']);
  });

  it('is started again once Ray has lost it for good', async () => {
    const { seen, run } = await startDashboard({ request: 'poll', fault: 404, times: 6 });
    expect(await run({ maxRestarts: 1 })).toEqual({ restarts: 1 });
    expect(seen.submitted).toHaveLength(2);
  });
});

it('a submission that Ray finds wrong is not sent again', async () => {
  const { seen, run } = await startDashboard({ request: 'submission', fault: 400 });
  await expect(run()).rejects.toMatchObject({ code: 'CLUSTER_REFUSED' });
  expect(seen).toMatchObject({ faults: 1, submitted: [] });
});
