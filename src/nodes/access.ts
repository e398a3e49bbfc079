import { parseRoleArn } from '../core/arn.ts';
import type { NodeRule } from '../core/node.ts';

/** Whose eyes a lookup uses: an assumed role's, or with no role the server's own. */
export interface Access {
  readonly roleARN?: string;
  readonly externalID?: string;
}

export interface LookupRoles {
  readonly byAccount: Readonly<Record<string, string>>;
  readonly serverWide: string | undefined;
}

/** The first role that is set. If it fails, the next is not tried: that would hide the fault. */
export function accessFor(rule: NodeRule, accountID: string, roles: LookupRoles): Access {
  const roleARN = rule.lookupRoleARN ?? roles.byAccount[accountID] ?? roles.serverWide;
  return roleARN === undefined ? {} : { roleARN, externalID: rule.externalID };
}

export const accessKey = ({ roleARN = '', externalID = '' }: Access): string => `${roleARN} ${externalID}`;
export const accountOf = ({ roleARN = '' }: Access): string | undefined => parseRoleArn(roleARN)?.accountID;
export const describeAccess = ({ roleARN }: Access): string => roleARN ?? "the server's own credentials";
