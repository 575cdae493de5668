# A release gate over a test run. Submit the JUnit XML that your test runner writes, as in `pytest --junitxml=FILE`.
# Try: verdict check sheet.yaml clean.xml, then failing.xml.
slug: release-gate
name: Release gate
version: 1.0.0
eval_spec:
  rules:
    # A `reported` rule takes its results from the file. `match` claims test classes by pattern; the first rule that
    # fits gets the class. A rule that claims nothing stays undecided, so leaving a suite out cannot pass the gate.
    - id: security
      label: Security tests pass
      tier: high
      reported: true
      match: ["tests.security.*"]
      controls: [SOC2:CC7.1, SOC2:CC8.1]
    - id: unit
      label: Unit tests pass
      tier: high
      reported: true
      match: ["tests.unit.*"]
      controls: [SOC2:CC8.1]
    - id: integration
      label: Integration tests pass
      tier: mid
      reported: true
      match: ["tests.integration.*"]

    # An `optional` rule that claims nothing is not applicable.
    - id: other
      label: Other tests pass
      tier: mid
      reported: true
      match: ["*"]
      optional: true
