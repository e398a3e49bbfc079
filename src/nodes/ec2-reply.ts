import type { DescribeInstancesResult } from '@aws-sdk/client-ec2';
import type { Instance } from '../core/node.ts';
import { detached } from '../core/text.ts';

// Cached for a day, so no fact may keep the whole reply alive.
const kept = (text: string | undefined): string => detached(text ?? '');

export function instancesIn({ Reservations = [] }: DescribeInstancesResult, region: string): Instance[] {
  return Reservations.flatMap(({ OwnerId, Instances = [] }) =>
    Instances.map((instance) => ({
      id: kept(instance.InstanceId),
      region,
      accountID: kept(OwnerId),
      state: kept(instance.State?.Name),
      privateDNS: kept(instance.PrivateDnsName),
      privateIP: kept(instance.PrivateIpAddress),
      vpcID: kept(instance.VpcId),
      instanceProfileARN: kept(instance.IamInstanceProfile?.Arn),
      tags: new Map(instance.Tags?.map(({ Key, Value }) => [kept(Key), kept(Value)])),
    })),
  );
}
