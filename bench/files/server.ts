/** Serves the folder in its argument, with ranges. `/50/NAME` answers after 50 ms. It sends its port. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

const files = new Map<string, Buffer>();

const server = createServer(({ url = '', headers }, response) => {
  const [, millis, name] = url.split('/');
  const file = files.get(name) ?? readFileSync(join(process.argv[2], name));
  files.set(name, file);
  const [start, last] = (headers.range?.match(/\d+/g) ?? []).map(Number);
  const answer = (): void => {
    const range = `bytes ${start}-${last}/${file.length}`;
    response.writeHead(206, {
      etag: '"1"',
      'content-range': range,
      'content-length': last + 1 - start,
    });
    response.end(file.subarray(start, last + 1));
  };
  if (Number(millis) > 0) setTimeout(answer, Number(millis));
  else answer();
});
server.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('disconnect', () => process.exit());
