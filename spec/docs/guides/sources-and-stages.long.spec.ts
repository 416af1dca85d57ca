import { expect, it } from 'vitest';
import { openGuide } from '../guide.js';

function withBooks() {
  const guide = openGuide('sources-and-stages');
  guide.write('books/a.txt', 'one\n\ntwo\n\none\n\nthree\n');
  guide.write('books/b.txt', 'four\r\n\r\ntwo\r\n\r\nfive\r\n');
  return guide;
}

it("the guide's source and stage pass the check, and give each paragraph once", async () => {
  const { stdout } = await withBooks().node(['check.mjs']);
  expect(stdout).toBe('one\ntwo\nthree\nfour\nfive\n');
});

it('the mistake that the guide suggests fails the check, which names the source', async () => {
  const guide = withBooks();
  guide.write('paragraphs.mjs', guide.read('paragraphs.mjs').replace('at + 1', 'at'));
  await expect(guide.node(['check.mjs'])).rejects.toThrow(
    /sharded\("paragraphs"\).*NOT_RESUMABLE/s,
  );
});
