"""Whether work may ship: the gate, its attestation and the register of waivers."""
