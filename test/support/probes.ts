import { until } from './until.ts';

/** Whether this call to the stand-in is the server trying a lookup role out, rather than looking a node up. */
export const isProbe = ({ params }) => Object.values(params).includes('i-00000000000000000');

/** Waits until that many probes have reached EC2 and been answered, so that a test can count the calls after them. */
export const untilProbed = (aws, count = 1) =>
  until(() => aws.calls('DescribeInstances').filter(isProbe).length >= count && aws.stats.ec2.inFlight === 0);
