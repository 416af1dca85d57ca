/** A sink in memory, which holds rows as a table would and checks its side of the contract. */
import assert from 'node:assert/strict';

export class Table {
  rows = [];
  /** The content of each key that was offered, and the keys that were applied. */
  readonly offered = new Map();
  readonly applied = new Set();
  writes = 0;
  /** These hear of each write, and may throw or wait. */
  before = () => {};
  after = () => {};

  async write(commit) {
    const { key, results, stale } = commit;
    this.writes++;
    if (!this.offered.has(key)) this.offered.set(key, structuredClone({ results, stale }));
    assert.deepEqual(structuredClone({ results, stale }), this.offered.get(key));
    await this.before(commit);
    if (!this.applied.has(key)) {
      this.applied.add(key);
      const gone = new Set(stale);
      this.rows = [...this.rows.filter(({ id }) => !gone.has(id)), ...results];
    }
    await this.after(commit);
  }

  /** As sorted `id:text`. */
  get lines() {
    return this.rows.map(({ id, text }) => `${id}:${text}`).sort();
  }
}
