/** Folders named `key=value`, in which Hive and Spark keep the columns that they partition by. */
import { unescape } from 'node:querystring';
import { quote, quoteWhole } from '../../../errors.js';
import { digestOf } from '../../digest.js';
import { ambiguous } from '../file.js';
import type { FoundFile } from '../locate/find.js';
import { GLOB_SIGN } from '../locate/glob.js';
import { warnOnce } from '../warn-once.js';

/** The option that `parquet`, `csv` and `jsonl` share. */
export interface HiveOptions {
  /**
   * `true` makes a column of strings of each folder such as `lang=en/` in the path, as the pattern
   * spells it. Escapes such as `%2F` are decoded, and `__HIVE_DEFAULT_PARTITION__` is `null`. A
   * column that the file has itself keeps the file's values. By default, such a folder at or below
   * a wildcard gets the warning `HIVE_FOLDERS`, which `false` turns off.
   */
  hive?: boolean;
}

export type FolderColumn = [name: string, value: string | null];

type NamedFile = Pick<FoundFile, 'location' | 'path' | 'pattern'>;

const NULL = '__HIVE_DEFAULT_PARTITION__';

/** The columns that a file's folders add to `own`, those that it has itself. */
export function folderColumns(
  file: NamedFile,
  { hive }: HiveOptions,
  own: readonly string[] = [],
): FolderColumn[] {
  const isNew = ([name]: FolderColumn): boolean => !own.includes(name);
  if (hive === undefined) {
    const wildcard = file.pattern.split('/').findIndex((name) => GLOB_SIGN.test(name));
    const lost = wildcard < 0 ? undefined : columnsIn(file.path, wildcard).find(isNew);
    if (lost) warnOfLoss(file, lost[0]);
  }
  if (!hive) return [];
  const columns = columnsIn(file.path).filter(isNew);
  const last = new Map(columns);
  const twice = columns.find(([name, value]) => last.get(name) !== value);
  if (!twice) return [...last];
  throw ambiguous(file.location, `lies in two folders that name ${quote(twice[0])}. Rename one.`);
}

/** With `hive`, rows depend on the names of folders, which a fingerprint otherwise ignores. */
export function hiveFingerprint(files: readonly NamedFile[], { hive }: HiveOptions): object {
  return hive ? { hive: digestOf(files.map(({ path }) => columnsIn(path))) } : {};
}

function columnsIn(path: string, firstFolder = 0): FolderColumn[] {
  const folders = path.split('/').slice(firstFolder, -1);
  return folders.flatMap((folder): FolderColumn[] => {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    return name ? [[unescape(name), value === NULL ? null : unescape(value)]] : [];
  });
}

function warnOfLoss({ location, pattern }: NamedFile, name: string): void {
  const problem = `${quoteWhole(location)} lies in a folder that names the column ${quote(name)}`;
  const advice = 'Set hive: true to add it to the rows, or hive: false to leave it out.';
  warnOnce('HIVE_FOLDERS', pattern, `${problem}, as Hive and Spark write them. ${advice}`);
}
