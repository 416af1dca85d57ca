/** Tells what a file is by its first bytes, whatever its name says. */
/* eslint-disable no-control-regex -- the signatures are binary */
import { unreadable, type Compression } from '../file.js';

/** Enough of a file to tell its kind. */
export const SIGNATURE_BYTES = 512;

const GZIP = /^\x1f\x8b/;
/** A frame, or a skippable one, with which `pzstd` starts. */
const ZSTD = /^(\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)/;

/** Each is matched with a byte for a character, and none matches what people write as text. */
type Signature = [signature: RegExp, advice: string];

const POINTERS: Signature[] = [
  [
    /^version https:\/\/(git-lfs|hawser)\.github\.com\/spec\/v1\r?\n(ext-.*\r?\n)*oid /,
    'It is a Git LFS pointer, not the file itself. Run `git lfs pull` to fetch that.',
  ],
  [
    /^(\/|(\.\.\/)*\.git\/)annex\/objects\/\S*[A-Z\d]+-s\d+\S*--\S+\s*$/,
    'It is a git-annex pointer, not the file itself. Run `git annex get` to fetch that.',
  ],
];

const packed = (name: string): string =>
  `It is compressed with ${name}. Only gzip and zstd are read as they are, so unpack it first.`;
const repacked = (name: string): string =>
  `It is compressed with ${name} a second time, or where its name says that it is not. Unpack it.`;
const other = (what: string): string => `It is ${what}. Export its rows as Parquet, JSONL or CSV.`;
const media = (what: string): string =>
  `It is ${what}. Read it with wholeFiles(), or narrow the glob to leave it out.`;

const KINDS = {
  parquet: [/^PAR1[\x00-\x08\x15]/, 'It is a Parquet file. Read it with parquet().'],
  tar: [
    // The oldest form has no magic word, only octal numbers that end with the header's checksum.
    /^(.{257}ustar(\x0000| {2}\x00)|.{99}\x00[0-7 \x00]{48}[0-7 ]{5}[0-7]\x00 )/s,
    'It is a tar archive. Unpack it, or read it with webdataset().',
  ],
  html: [
    /^(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>]|\?xml[^>]*>\s*<Error>)/i,
    "It is a web page, such as a server's login or error page. Download the file itself.",
  ],
  zip: [
    /^PK(\x03\x04|\x05\x06|\x07\x08)/,
    'It is a zip archive or a workbook. Unpack it, or save the sheet as CSV.',
  ],
  gzip: [GZIP, repacked('gzip')],
  zstd: [ZSTD, repacked('zstd')],
  xz: [/^\xfd7zXZ\x00/, packed('xz')],
  lzma: [/^(\x5d\x00\x00.\x00\xff{8}|LZIP\x01)/s, packed('LZMA')],
  bzip2: [/^BZh\d(1AY&SY|\x17rE8P\x90)/, packed('bzip2')],
  lz4: [/^(\x04\x22\x4d|\x02\x21\x4c)\x18/, packed('LZ4')],
  lzo: [/^\x89LZO\x00/, packed('LZO')],
  snappy: [/^(\xff\x06\x00\x00sNaPpY|\x82SNAPPY\x00)/, packed('Snappy')],
  compress: [/^\x1f\x9d/, packed('compress')],
  zlib: [/^\x78[\x01\x9c\xda].*[\x02-\x08]/s, packed('zlib')],
  sevenZip: [/^7z\xbc\xaf\x27\x1c/, 'It is a 7z archive. Unpack it.'],
  rar: [/^Rar!\x1a\x07/, 'It is a RAR archive. Unpack it.'],
  excel: [/^\xd0\xcf\x11\xe0\xa1\xb1/, 'It is an Excel or Word file. Save the sheet as CSV.'],
  arrow: [/^(ARROW1\x00\x00|\xff{4}..\x00\x00)/s, other('an Arrow or Feather file')],
  avro: [/^Obj\x01/, other('an Avro file')],
  orc: [/^ORC.{0,16}\x00/s, other('an ORC file')],
  sqlite: [/^SQLite format 3\x00/, other('an SQLite database')],
  hdf5: [/^\x89HDF\r\n\x1a\n/, other('an HDF5 file')],
  numpy: [/^\x93NUMPY/, other('a NumPy array')],
  pickle: [/^\x80([\x04\x05]\x95|[\x02\x03][\]}c(])/, other('a Python pickle')],
  pdf: [/^%PDF-\d\.\d/, media('a PDF document')],
  image: [/^(\x89PNG\r\n|\xff\xd8\xff[\xdb\xe0-\xef])/, media('an image')],
} satisfies Record<string, Signature>;

export type ContentKind = keyof typeof KINDS;

export function compressionOf(head: Buffer): Compression | undefined {
  const start = head.toString('latin1', 0, 4);
  if (GZIP.test(start)) return 'gzip';
  return ZSTD.test(start) ? 'zstd' : undefined;
}

/** Refuses a file of a known kind that is not `accepted`. `head` is the start of its content. */
export function refuseOtherKind(
  location: string,
  head: Buffer,
  accepted: ContentKind[] = [],
): void {
  const start = head.toString('latin1', 0, SIGNATURE_BYTES);
  // A tar file starts with the name of a member, which may look like anything.
  if (accepted.some((kind) => KINDS[kind][0].test(start))) return;
  refuse(location, start, [...POINTERS, ...Object.values(KINDS)]);
}

/** For a reader of any kind of file: refuses only a stand-in that version control has left. */
export function refusePointer(location: string, head: Buffer): void {
  refuse(location, head.toString('latin1', 0, SIGNATURE_BYTES), POINTERS);
}

function refuse(location: string, start: string, signatures: Signature[]): void {
  const found = signatures.find(([signature]) => signature.test(start));
  if (found) throw unreadable(location, found[1]);
}
