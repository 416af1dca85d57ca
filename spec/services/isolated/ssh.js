/**
 * Stands in for ssh and rsync, since moto's machines are only records. It notes what it is asked
 * to run, and runs none of it. A tunnel it opens to the same port of this machine.
 */
import { appendFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';

const args = process.argv.slice(2);
appendFileSync(`${process.env.HOME}/commands`, `${args.join(' ')}\n`);

if (args.includes('-L')) {
  const [from, , to] = args[args.indexOf('-L') + 1].split(':');
  createServer((near) => {
    const far = connect(Number(to), '127.0.0.1').on('error', () => near.destroy());
    near
      .on('error', () => far.destroy())
      .pipe(far)
      .pipe(near);
  }).listen(Number(from), '127.0.0.1');
} else if (args.join().includes('micromamba create')) {
  if (process.env.SETUP === 'fails') process.exit(1);
  if (process.env.SETUP === 'hangs') setInterval(() => console.log('installing for ever'), 100);
}
