# A release: a test run (JUnit XML), a scanner (SARIF), coverage (Cobertura or JaCoCo XML) and a CycloneDX bill of
# materials (JSON). Try this, then with low-coverage.xml:
#   verdict check sheet.yaml tests.xml scan.sarif --document coverage=coverage.xml --document bom=bom.json
slug: software-release
name: Software release
version: 1.0.0
eval_spec:
  rules:
    # A rule that names its `tool` stays undecided until that tool has reported. Put your own scanner's name here.
    - id: tests
      label: Tests pass
      tier: high
      reported: true
      tool: junit
      match: ["*"]
    - id: scan
      label: The scanner finds nothing
      tier: mid
      reported: true
      tool: bandit
      match: ["*"]

    # The root of a Cobertura file is `coverage`, and that of a JaCoCo file is `report`.
    - id: coverage
      label: Tests cover 80% of lines
      tier: mid
      expr: >-
        coverage.lines_covered / coverage.lines_valid >= 0.80 if coverage._root == "coverage"
        else min(c.covered / (c.covered + c.missed) for c in coverage.counter if c.type == "LINE") >= 0.80

    - id: bom
      label: The bill of materials is in CycloneDX
      tier: high
      expr: bom.bomFormat == "CycloneDX" and count(bom.components) > 0
    - id: identified
      label: Each component has a version and a package URL
      tier: mid
      each: bom.components
      subject: item.name
      expr: filled(item.version) and filled(item.purl)
    - id: licences
      label: Each component declares a licence, and none is GPL, AGPL or SSPL
      tier: high
      each: bom.components
      subject: item.name
      expr: >-
        count(item.licenses) > 0 and all(
          not matches(
            lower(l.expression if has(l.expression) else l.license.id if has(l.license.id) else l.license.name),
            "(^|[^a-z])(a?gpl|sspl)|(gnu|affero) general public|server side public"
          )
          for l in item.licenses
        )

examples:
  - name: Ready to ship
    verdict: honey
    reports:
      - '<testsuite tests="1"><testcase classname="cart" name="adds"/></testsuite>'
      - version: 2.1.0
        runs: [{tool: {driver: {name: Bandit}}, invocations: [{executionSuccessful: true}], results: []}]
    document: &documents
      coverage: {_root: coverage, lines_covered: 80, lines_valid: 100}
      bom: &bom
        bomFormat: CycloneDX
        components:
          - {name: parser, version: "1.2", purl: "pkg:generic/parser@1.2", licenses: [{license: {id: LGPL-2.1-only}}]}
  - name: The scanner has not reported
    verdict: pending
    reports: ['<testsuite tests="1"><testcase classname="cart" name="adds"/></testsuite>']
    document: *documents
  - name: A failing test, a finding, and thin coverage from JaCoCo
    flags: [tests, scan, coverage]
    reports:
      - '<testsuite tests="1"><testcase classname="cart" name="adds"><failure/></testcase></testsuite>'
      - version: 2.1.0
        runs: [{tool: {driver: {name: Bandit}}, results: [{ruleId: B602, message: {text: A shell is started}}]}]
    document:
      coverage: {_root: report, counter: [{type: LINE, covered: 79, missed: 21}]}
      bom: *bom
  - name: An unpinned component under the AGPL, in a file of another format
    flags: [bom, identified, licences]
    document:
      <<: *documents
      bom: {bomFormat: Other, components: [{name: store, licenses: [{expression: MIT AND AGPL-3.0-only}]}]}
