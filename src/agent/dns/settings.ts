export interface DnsSettings {
  /** Whether tasks that start are given the node's resolver. */
  readonly servesTasks: boolean;
  /** Where any process of the machine may look up one namespace's services. */
  readonly machine: { readonly host: string; readonly port: number; readonly namespace: string } | null;
}
