import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pRetry from 'p-retry';
import { findFreePort } from '../../lib/cluster/provider/tunnel.js';

const PREFIX = fileURLToPath(new URL('../../.ci/nginx/prefix', import.meta.url));

/** Starts nginx on loopback. It serves one folder under several paths, each with other settings. */
export async function startNginx(folder: string) {
  if (!existsSync(PREFIX)) throw new Error('nginx is not installed. Run: npm run services');
  const [port, securePort] = [await findFreePort(), await findFreePort()];
  const [root, key, certificate] = ['www', 'key.pem', 'cert.pem'].map((name) => join(folder, name));
  mkdirSync(root);
  const subject = ['-subj', '/CN=127.0.0.1', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const request = ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject];
  execFileSync(`${PREFIX}/bin/openssl`, [...request, '-keyout', key, '-out', certificate], {
    stdio: 'ignore',
  });
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(
    join(folder, 'nginx.conf'),
    // Only as root does nginx heed `user`, and then it would look for a group that may not exist.
    `user root root; daemon off; master_process off; pid ${folder}/pid; events {}
    http {
      access_log off;
      ${temporary.map((use) => `${use}_temp_path ${folder}/${use};`).join(' ')}
      server {
        listen 127.0.0.1:${port};
        listen 127.0.0.1:${securePort} ssl;
        ssl_certificate ${certificate};
        ssl_certificate_key ${key};
        root ${root};
        keepalive_requests 5;
        location /whole/ { alias ${root}/; max_ranges 0; }
        location /gzip/ { alias ${root}/; gzip on; gzip_types *; gzip_min_length 1; }
        location /signed/ { alias ${root}/; if ($arg_key !~ ^valid) { return 403; } }
        location ~ ^/moved(/.*) { return 302 $1; }
      }
    }`,
  );
  const flags = ['-p', folder, '-e', 'stderr', '-c', join(folder, 'nginx.conf')];
  execFileSync(`${PREFIX}/sbin/nginx`, ['-t', ...flags], { stdio: 'pipe' });
  const server = spawn(`${PREFIX}/sbin/nginx`, flags, { stdio: 'ignore' });
  const exited = once(server, 'exit');
  const stop = async () => void (server.kill('SIGKILL'), await exited);
  const url = `http://127.0.0.1:${port}`;
  try {
    await pRetry(() => fetch(url), { retries: 200, factor: 1, minTimeout: 100 });
  } catch (error) {
    await stop();
    throw error;
  }

  /** Puts files in a new folder, and gives its name. */
  function put(files: Record<string, string | Uint8Array>): string {
    const into = mkdtempSync(join(root, 'case-'));
    for (const [name, content] of Object.entries(files)) writeFileSync(join(into, name), content);
    return basename(into);
  }
  return { url, secureUrl: `https://127.0.0.1:${securePort}`, root, certificate, put, stop };
}
