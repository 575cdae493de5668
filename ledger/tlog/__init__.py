"""The transparency log, free of I/O: the Merkle tree, signed notes, checkpoints and proofs."""
