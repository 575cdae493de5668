"""Evidence: bundles for an outside auditor, and the verifier of bundles and of whole ledgers."""
