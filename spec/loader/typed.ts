/** Is only compiled, by options.long.spec.ts. */
import { from } from 'dogear/data';
import { DataLoader, type LoaderOptions } from 'dogear/loader';
import { expectTypeOf } from 'vitest';

type Item<Loader> = Loader extends AsyncIterable<infer Each> ? Each : never;
const dataset = () => from(['a']);

const plain = new DataLoader({ dataset });
const sized = new DataLoader({ dataset, batchSize: 8 });
const constant = new DataLoader({ dataset, batchSize: 8 } as const);
const maybe = new DataLoader({ dataset, batchSize: undefined as number | undefined });
const options: LoaderOptions<string> = { dataset, batchSize: 8 };
const batched: DataLoader<string>[] = [plain, sized, constant, maybe, new DataLoader(options)];
expectTypeOf<Item<(typeof batched)[number]>>().toEqualTypeOf<string[]>();
expectTypeOf<Item<typeof sized>>().toEqualTypeOf<string[]>();
expectTypeOf<Item<typeof maybe>>().toEqualTypeOf<string[]>();
expectTypeOf(options.batchSize).toEqualTypeOf<number | undefined>();
export const anyRows: DataLoader[] = batched;

export const parsed = new DataLoader({ dataset, batchSize: JSON.parse('8') });
expectTypeOf<Item<typeof parsed>>().toEqualTypeOf<string[]>();

export const single = new DataLoader({ dataset, batchSize: null });
expectTypeOf<Item<typeof single>>().toEqualTypeOf<string>();

export const either = new DataLoader({ dataset, batchSize: null as number | null });
expectTypeOf<Item<typeof either>>().toEqualTypeOf<string | string[]>();

// @ts-expect-error A size is a number or null.
new DataLoader({ dataset, batchSize: '8' });
// @ts-expect-error Rows are not batches.
export const mistaken: AsyncIterable<string[]> = single;
