import { Counter, Gauge, type Registry } from 'prom-client';

export const PREFIX = 'aws_iam_authenticator_';

export type Sample = readonly [labels: Record<string, string>, value: number];

/** A metric that is worked out when scraped, and so costs a review nothing. A name in `_total` makes it a counter. */
export function scrapedMetric(
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  samples: () => readonly Sample[],
): void {
  const collect = (): void => {
    metric.reset();
    for (const [labels, value] of samples()) metric.inc(labels, value);
  };
  const options = { name: PREFIX + name, help, labelNames, registers: [registry], collect };
  const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
}
