import { AWS_AUTH, IDENTITY_MAPPING } from '../core/resources.ts';

export interface GuardOptions {
  readonly url: string;
  readonly caBundle: string;
  readonly failurePolicy: 'Ignore' | 'Fail';
}

const apiVersion = 'admissionregistration.k8s.io/v1';
const POLICY = 'kube-iam-authenticator-keep-aws-auth';
const WEBHOOK = 'kube-iam-authenticator';

const configMaps = (...operations: string[]): object[] => [
  { apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations },
];
const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': AWS_AUTH.namespace } };
// A rule with resourceNames would miss the deletion of a whole collection.
const matchConditions = [
  {
    name: 'is-aws-auth',
    expression: `request.namespace == '${AWS_AUTH.namespace}' && (object != null ? object : oldObject).metadata.name == '${AWS_AUTH.name}'`,
  },
];

/** The policy is judged by the apiserver itself, so it holds while we are down. */
export function guardManifests({ url, caBundle, failurePolicy }: GuardOptions): object[] {
  const message = `deleting aws-auth would revoke everyone in it; to do so anyway, first delete the ValidatingAdmissionPolicyBinding ${POLICY}`;
  const webhook = {
    clientConfig: { url, caBundle },
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy,
    timeoutSeconds: 10,
  };
  const { group, version, plural } = IDENTITY_MAPPING;
  return [
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name: POLICY },
      spec: {
        failurePolicy: 'Fail',
        matchConstraints: { namespaceSelector, resourceRules: configMaps('DELETE') },
        matchConditions,
        validations: [{ expression: 'false', message, reason: 'Forbidden' }],
      },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name: POLICY },
      spec: { policyName: POLICY, validationActions: ['Deny'] },
    },
    {
      apiVersion,
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: WEBHOOK },
      webhooks: [
        {
          name: `aws-auth.${WEBHOOK}.local`,
          ...webhook,
          rules: configMaps('CREATE', 'UPDATE'),
          namespaceSelector,
          matchConditions,
        },
        {
          name: `${plural}.${WEBHOOK}.local`,
          ...webhook,
          rules: [
            {
              apiGroups: [group],
              apiVersions: [version],
              resources: [plural],
              operations: ['CREATE', 'UPDATE', 'DELETE'],
            },
          ],
        },
      ],
    },
  ];
}
