import { hash } from 'node:crypto';
import { parsePrincipalArn, withoutPath } from '../core/arn.ts';
import type { Entry } from './entry.ts';

const set = (items: readonly string[] | undefined): string[] | null => (items ? [...new Set(items)].sort() : null);
const oneSpelling = (name: string): string => name.replaceAll('{{ec2PrivateDNS}}', '{{EC2PrivateDNSName}}');

/** Everything in an entry that decides who gets what. Approvals hash this text, so version 1 must never change. */
export function canonicalForm(entry: Entry): string {
  const { subject, arn, principalID, username, groups, node, key, invalid } = entry;
  const { instanceProfileARNs, vpcIDs, cidrs, tags } = node?.require ?? {};
  return JSON.stringify({
    version: 1,
    subject,
    // An entry that matches by id is also held to its ARN.
    arn: subject.startsWith('id:') ? (parsePrincipalArn(arn ?? '')?.canonical.toLowerCase() ?? null) : null,
    principalID: principalID ?? null,
    username: username === undefined ? null : oneSpelling(username),
    groups: set(groups.map(oneSpelling)),
    node:
      key !== 'mapNodes' || invalid
        ? null
        : {
            nodeName: node?.nodeName,
            lookupRoleARN: node?.lookupRoleARN === undefined ? null : withoutPath(node.lookupRoleARN),
            externalID: node?.externalID ?? null,
            regions: set(node?.regions),
            instanceProfileARNs: set(instanceProfileARNs?.map(withoutPath)),
            vpcIDs: set(vpcIDs),
            cidrs: set(cidrs),
            tags: tags?.toSorted(([a], [b]) => (a < b ? -1 : 1)) ?? null,
          },
  });
}

const hashes = new WeakMap<Entry, string>();

export function hashOf(entry: Entry): string {
  let known = hashes.get(entry);
  if (known === undefined) hashes.set(entry, (known = `sha256:${hash('sha256', canonicalForm(entry))}`));
  return known;
}
