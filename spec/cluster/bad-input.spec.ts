import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createCluster } from '../../lib/cluster/index.js';
import { newFolder } from '../folders.js';
import { recordOutput, writeFiles } from './launch.js';
import { serve } from './serve.js';

// With an empty PATH, no Ray that this machine may have can be started.
beforeEach(() => {
  for (const name of ['HOME', 'PATH']) vi.stubEnv(name, newFolder());
  for (const name of ['MODE', 'TOKEN', 'TOKEN_PATH']) vi.stubEnv(`RAY_AUTH_${name}`, undefined);
});
afterEach(() => void (vi.unstubAllEnvs(), vi.restoreAllMocks()));

const refusal = (code, message) =>
  expect.objectContaining({ name: 'DogearError', code, message: expect.stringMatching(message) });
const aws = (more) => ({ type: 'ray', provider: { name: 'aws', ...more } });

function recordWarnings() {
  const { mock } = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  return () => mock.calls.map(([message]) => message);
}

describe('createCluster', () => {
  it.each([
    [{ type: 'slurm' }, /"local" or "ray" as type; found "slurm"/],
    [{ worker: 2 }, /no option "worker"/],
    [{ type: 'ray' }, /needs the url .* a provider/],
    [{ type: 'ray', provider: 'gcp' }, /"aws" .* found "gcp"/],
    [aws({ name: 'gcp' }), /"aws" as name; found "gcp"/],
    [aws({ name: undefined }), /"aws" as name; found undefined/],
    [aws({ credentialsFile: '/no/such/file' }), /credentials file at "\/no\/such\/file"/],
    [aws({ credentialsFile: '/dev/null/file' }), /credentials file at "\/dev\/null\/file"/],
    [aws({ zone: 'us-west-2a' }), /needs its region; found no region/],
    [aws({ zone: 'us-west-2a', region: 'eu-west-1' }), /needs its region; found "eu-west-1"/],
    [{ ...aws({}), name: '../up' }, /letters, digits and hyphens as name/],
    [{ ...aws({}), condaPackages: ['--channel=other'] }, /list of conda packages/],
    [{ type: 'ray', name: 'never-made' }, /No cluster named "never-made"/],
    [{ type: 'ray', url: 'ray://127.0.0.1:10001' }, /dashboard, such as http/],
    [{ type: 'ray', url: 'localhost:8265' }, /found "localhost:8265"/],
    [{ type: 'ray', url: 'http://me:hush@127.0.0.1' }, /found "http:\/\/…@127.0.0.1"/],
    [{ type: 'ray', url: 'http://me:hu/sh@127.0.0.1' }, /found "http:\/\/…@127.0.0.1"/],
    [{ type: 'ray', url: 'http://127.0.0.1', token: 'two\nlines' }, /one word of ASCII/],
  ])('refuses %j', (options, message) => {
    expect(() => createCluster(options)).toThrow(refusal('INVALID_ARGUMENT', message));
  });

  it('warns of options that it ignores', () => {
    const warnings = recordWarnings();
    createCluster({ provider: 'aws', workers: 2, name: undefined });
    expect(warnings()).toEqual([expect.stringMatching(/^Ignoring provider, workers: .* 'ray'/)]);
  });

  it('says how to install Ray, and leaves nothing behind', async () => {
    const listeners = process.listenerCount('exit');
    const cluster = createCluster({ type: 'ray', provider: 'aws' });
    await expect(cluster.spawn()).rejects.toEqual(refusal('MISSING_PROGRAM', /"ray".*pip install/));
    await cluster.destroy();
    expect(readdirSync(join(process.env.HOME, '.dogear/clusters'))).toEqual([]);
    expect(process.listenerCount('exit')).toBe(listeners);
    await expect(cluster.spawn()).rejects.toEqual(refusal('CLOSED', /destroyed/));
  });
});

describe('cluster.run', () => {
  it.each([
    ['node train.js', {}, /such as \['node', 'train.js'\]/],
    [[], {}, /a program and its arguments/],
    [['node', 1], {}, /a program and its arguments/],
    [['node', '--key=secret\0'], {}, /found a NUL character at index 1\.$/],
    [['node'], { ranks: 1.5 }, /as ranks; found 1.5/],
    [['node'], { env: { A: 1 } }, /as env/],
    [['node'], { cwd: '/no/such/folder' }, /no folder at "\/no\/such\/folder"/],
    [['node'], { cwd: '/dev/null/folder' }, /no folder at "\/dev\/null\/folder"/],
  ])('refuses %j with %j', async (command, options, message) => {
    await expect(createCluster().run(command, options)).rejects.toEqual(
      refusal('INVALID_ARGUMENT', message),
    );
  });
});

it('refuses an argument that is too long for the system', async () => {
  await expect(createCluster().run(['/bin/sh', 'x'.repeat(2 ** 22)])).rejects.toEqual(
    refusal('INVALID_ARGUMENT', /E2BIG.* in a file/),
  );
});

describe('a url', () => {
  it.each([
    ['nothing listens', undefined, 'CLUSTER_UNREACHABLE', /ECONNREFUSED.* tunnel/],
    ['nothing answers', () => {}, 'CLUSTER_UNREACHABLE', /silent for 200 ms/],
    ['a reply stalls', (_, reply) => reply.write('{'), 'CLUSTER_UNREACHABLE', /Could not reach/],
    [
      'another server is',
      (_, reply) => reply.end('\x1b[2J'),
      'CLUSTER_REFUSED',
      /u001b.*port 8265/,
    ],
  ])('where %s gives an error', async (_, handle, code, message) => {
    const { url, close } = await serve(handle);
    if (!handle) close();
    const cluster = createCluster({
      type: 'ray',
      url,
      timeoutMs: code.endsWith('ABLE') ? 200 : 60_000,
    });
    await expect(cluster.run(['node'])).rejects.toEqual(refusal(code, message));
  });

  it("gets the token in Ray's file only in token mode, and keeps its path", async () => {
    const seen = [];
    const { url } = await serve((request, reply) => {
      seen.push([request.url, request.headers.authorization]);
      reply.end('{"ray_version": "2.54.0"}');
    });
    vi.stubEnv('HOME', writeFiles({ '.ray/auth_token': 'abc\n' }));
    for (const mode of [undefined, 'token']) {
      vi.stubEnv('RAY_AUTH_MODE', mode);
      await createCluster({ type: 'ray', url: `${url}/ray` }).spawn();
    }
    expect(seen).toEqual([undefined, 'Bearer abc'].map((token) => ['/ray/api/version', token]));
  });
});

/** For what one real node cannot show. The replies have the shapes in Ray's source. */
describe('an imitation of a Ray cluster with an autoscaler and no room yet', () => {
  async function runOn(readJob, options = {}) {
    const activeNodes = { head: 1 };
    const { url, close } = await serve(({ url: path, method }, reply) => {
      if (path.endsWith('/tail')) return reply.writeHead(500).end();
      const replies = {
        '/api/version': { ray_version: '2.54.0' },
        '/api/v0/nodes?limit=10000': { data: { result: { result: [] } } },
        '/api/cluster_status': { data: { clusterStatus: { autoscalerReport: { activeNodes } } } },
      };
      const isJob = method === 'GET' && path.startsWith('/api/jobs/');
      reply.end(JSON.stringify(isJob ? readJob(path, close) : (replies[path] ?? {})));
    });
    const { output } = recordOutput();
    return createCluster({ type: 'ray', url, ...options }).run(['node'], {
      cwd: newFolder(),
      output,
    });
  }

  it('is waited for, and a rank whose node dies is restarted', async () => {
    const warnings = recordWarnings();
    const died = { status: 'FAILED', message: 'Job supervisor actor died', driver_exit_code: null };
    const result = await runOn((path) =>
      path.endsWith('-0-rank-0') ? died : { status: 'SUCCEEDED' },
    );
    expect(result).toEqual({ restarts: 1 });
    expect(warnings().join('\n')).toMatch(
      /room for 0.*autoscaler.*\n.*not send the end.*\n.*actor died/,
    );
  });

  it('is not waited for for ever', async () => {
    recordWarnings();
    await expect(runOn(() => ({ status: 'PENDING' }), { startTimeoutMs: 1 })).rejects.toEqual(
      refusal('CLUSTER_TOO_SMALL', /did not start rank 0/),
    );
  });

  it('names the job that may be left if it goes away', async () => {
    const warnings = recordWarnings();
    await expect(runOn((_, close) => close(), { timeoutMs: 1000 })).rejects.toEqual(
      refusal('CLUSTER_UNREACHABLE', /ECONNREFUSED/),
    );
    expect(warnings().at(-1)).toMatch(/ray job stop dogear-\w+-0-rank-0/);
  });
});
