import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { newFolder } from '../folders.js';

const run = (...files) =>
  spawnSync(process.execPath, ['dist/examples/loader/main.js', ...files], { encoding: 'utf8' });

describe('the program behind npm start', () => {
  it('gives the same batches of WordNet through a killed worker and a killed run', () => {
    const { status, stdout, stderr } = run();
    expect(stdout).toMatch(/117,907 shuffled lines[^]*Killing a worker[^]*were the same/);
    expect(stderr).toContain('was ended by SIGKILL');
    const numberAfter = (words) =>
      Number(stdout.match(new RegExp(`${words} ([\\d,]+)`))[1].replaceAll(',', ''));
    expect(numberAfter('checkpoint is at batch')).toBe(numberAfter('SIGKILL at batch'));
    const whole = numberAfter('whole state took .* and');
    expect(numberAfter('checkpoint took .* and')).toBeLessThan(whole / 10);
    expect(status).toBe(0);
  });

  it('takes a file without lines', () => {
    const file = `${newFolder()}/empty.txt`;
    writeFileSync(file, '');
    expect(run(file).stdout).toContain('All 0 batches were the same');
  });

  it('names a file that is missing', () => {
    expect(run('missing.txt')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('missing.txt'),
    });
  });
});
