import { DogearError, type ErrorCode, quoteWhole } from '../../errors.js';

type Explanation = [code: ErrorCode, advice: string];

const DENIED: Explanation = ['STORAGE_DENIED', 'permission is denied. Check the owner and mode'];
const CLASH: Explanation = [
  'INVALID_KEY',
  'a file is where a folder is needed, or the reverse. No key may be the folder of another',
];
const NO_LINKS: Explanation = [
  'STORAGE_UNSUPPORTED',
  'the file system has no hard links, which putIfAbsent needs. Use another disk, or an s3:// URL',
];

/** By a system call and its error, or by the error alone. */
const EXPLANATIONS: Record<string, Explanation> = {
  ENOSPC: ['STORAGE_FULL', 'the disk is full. Free some space'],
  EDQUOT: ['STORAGE_FULL', 'the disk quota is used up. Free some space'],
  EFBIG: ['STORAGE_FULL', 'the file is over the size limit. Raise it, or use another disk'],
  EACCES: DENIED,
  EPERM: DENIED,
  EROFS: ['STORAGE_DENIED', 'the file system is read-only. Mount it for writing'],
  EEXIST: CLASH,
  EISDIR: CLASH,
  ENOTDIR: CLASH,
  ENAMETOOLONG: ['INVALID_KEY', 'the path is too long. Use a shorter one'],
  EXDEV: ['STORAGE_UNSUPPORTED', 'its folder is on another file system. Keep a storage on one'],
  'link EPERM': NO_LINKS,
  'link ENOTSUP': NO_LINKS,
  'link ENOSYS': NO_LINKS,
};

/** Explains the failure of `action`, such as `write "a/b"`, in the folder `root`. */
export function fileFailure(action: string, root: string, cause: unknown): DogearError {
  if (cause instanceof DogearError) return cause;
  const { code: found = String(cause), syscall } = cause as NodeJS.ErrnoException;
  const [code, advice] = EXPLANATIONS[`${syscall} ${found}`] ??
    EXPLANATIONS[found] ?? ['STORAGE_FAILED', 'the system call failed. Check the disk'];
  const message = `Could not ${action} in ${quoteWhole(root)} (${found}): ${advice}.`;
  return new DogearError(code, message, { cause });
}
