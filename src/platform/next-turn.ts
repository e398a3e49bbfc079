let turn: Promise<void> | undefined;

/**
 * Resolves once the event loop has read every socket that is ready. Reviews that wait for it then take each step
 * together, while its code is still in the CPU's caches. Alone, a review is not delayed.
 */
export function nextTurn(): Promise<void> {
  return (turn ??= new Promise((resolve) => {
    setImmediate(() => {
      turn = undefined;
      resolve();
    });
  }));
}
