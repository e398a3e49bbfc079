/** Plain counters that a cache keeps, and that are read only when metrics are scraped. */
export class CacheStats {
  hit = 0;
  miss = 0;
  /** Of the misses, those answered with an old value because AWS could not be asked. */
  stale = 0;
  size: () => number = () => 0;
}
