// Importing the package itself on demand would keep every provider in the bundle.
export { fromIni, fromNodeProviderChain } from '@aws-sdk/credential-providers';
