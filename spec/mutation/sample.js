/** `SAMPLE=300` tries only so many mutants, which `DOGEAR_SEED` draws, and reports their score. */
import { createHash } from 'node:crypto';
import { relative } from 'node:path';
import { declareValuePlugin, PluginKind } from '@stryker-mutator/api/plugin';

const SIZE = Number(process.env.SAMPLE ?? Infinity);
const SEED = process.env.DOGEAR_SEED ?? 1;

const lotOf = (id) => createHash('sha256').update(`${SEED} ${id}`).digest().readUInt32BE();

/** Stryker leaves the mutants that a checker refuses out of its score. */
const sample = {
  drawn: new Set(),

  async init() {},

  /** They run in the order of the draw, so a larger sample begins with a smaller one. */
  async group(mutants) {
    const ids = mutants.map(({ id }) => id).sort((a, b) => lotOf(a) - lotOf(b));
    this.drawn = new Set(ids.slice(0, SIZE));
    const groups = [...ids.slice(0, SIZE).map((id) => [id]), ids.slice(SIZE)];
    return groups.filter((group) => group.length > 0);
  },

  async check(mutants) {
    const refusal = { status: 'compileError', reason: 'It is not in the sample.' };
    const resultOf = (id) => (this.drawn.has(id) ? { status: 'passed' } : refusal);
    return Object.fromEntries(mutants.map(({ id }) => [id, resultOf(id)]));
  },
};

/** Only a failure that the runner has confirmed is a kill, which Stryker's own time-outs are not. */
const score = {
  counts: { all: 0, sampled: 0, killed: 0 },

  onMutantTested({ id, status, fileName, location: { start }, replacement }) {
    this.counts.all++;
    if (status === 'CompileError') return;
    this.counts.sampled++;
    if (status === 'Killed') this.counts.killed++;
    const place = `${relative('.', fileName)}:${start.line}:${start.column}`;
    console.log(`${status} ${id} ${place} ${replacement.replace(/\s+/g, ' ').slice(0, 100)}`);
  },

  onMutationTestReportReady() {
    const { all, sampled, killed } = this.counts;
    console.log(`Killed ${killed} of ${sampled} sampled mutants. There are ${all} in all.`);
  },
};

export const strykerPlugins = [
  declareValuePlugin(PluginKind.Checker, 'sample', sample),
  declareValuePlugin(PluginKind.Reporter, 'score', score),
];
