# One release, judged by three tools. A rule whose tool has not reported stays undecided, so no job can be left out.
slug: release
name: Release
version: 1.0.0
eval_spec:
  rules:
    - id: tests
      label: Tests pass
      tier: high
      reported: true
      tool: pytest
      match: ["*"]
      controls: [SOC2:CC8.1]
    - id: lint
      label: No lint
      tier: mid
      reported: true
      tool: ruff
      match: ["*"]
      controls: [SOC2:CC8.1]
    - id: security
      label: No security findings
      tier: high
      reported: true
      tool: bandit
      match: ["*"]
      controls: [SOC2:CC7.1]
