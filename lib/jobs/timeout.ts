/** Settles as `work` does, or after `ms` rejects with what `onLate` gives. The work may go on. */
export function withTimeout<T>(
  work: T | PromiseLike<T>,
  ms: number | undefined,
  onLate: () => Error,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(onLate()), ms);
    Promise.resolve(work).then(
      (value) => (clearTimeout(timer), resolve(value)),
      (error) => (clearTimeout(timer), reject(error)),
    );
  });
}
